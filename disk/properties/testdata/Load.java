import java.io.*;
import java.util.*;

/** Reads one hex-encoded file per line, and prints its entries in order, escaped. */
public class Load {
    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            StringBuilder entries = new StringBuilder();
            Properties recorder = new Properties() {
                @Override
                public synchronized Object put(Object key, Object value) {
                    entries.append(escape((String) key)).append('=').append(escape((String) value)).append(';');
                    return null;
                }
            };
            try {
                recorder.load(new ByteArrayInputStream(HexFormat.of().parseHex(line)));
                System.out.println(entries);
            } catch (IllegalArgumentException malformed) {
                System.out.println("refused");
            }
        }
    }

    /** Half a surrogate pair becomes U+FFFD, as it does in Go. */
    static String escape(String text) {
        StringBuilder escaped = new StringBuilder();
        text.codePoints().forEach(point -> {
            for (char unit : Character.toChars(Character.getType(point) == Character.SURROGATE ? 0xfffd : point)) {
                escaped.append("\\u").append(HexFormat.of().toHexDigits(unit));
            }
        });
        return escaped.toString();
    }
}
