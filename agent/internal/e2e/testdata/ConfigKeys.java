import java.io.File;
import java.math.BigDecimal;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * Prints "ROLE KEY TYPE" for each setting of the Kafka versions whose jar folders are given, oldest first. A later version's
 * type wins. A number with bounds has two more fields, LEAST..MOST: what some version takes, and what the last one does.
 */
public class ConfigKeys {
    /** A null end is open. */
    record Range(BigDecimal least, BigDecimal most) {
        static final Range ANY = new Range(null, null);
        static final Pattern WRITTEN = Pattern.compile("\\[(?:([^,]+),)?\\.\\.\\.(?:,([^,]+))?](?: or (-1))?");

        static Range of(Object validator) {
            var match = WRITTEN.matcher(String.valueOf(validator));
            if (!match.matches()) {
                return ANY;
            }
            return new Range(number(match.group(match.group(3) == null ? 1 : 3)), number(match.group(2)));
        }

        static BigDecimal number(String text) {
            return text == null ? null : new BigDecimal(text).stripTrailingZeros();
        }

        Range widen(Range other) {
            return new Range(
                least == null || other.least == null ? null : least.min(other.least),
                most == null || other.most == null ? null : most.max(other.most));
        }

        @Override
        public String toString() {
            return (least == null ? "" : least.toPlainString()) + ".." + (most == null ? "" : most.toPlainString());
        }
    }

    /** The broker checks these in its own code, after its ConfigDef. */
    static final Map<String, String> CHECKED_LATER = Map.of(
        "log.roll.ms", "[1,...]", "log.roll.jitter.ms", "[0,...]", "log.cleaner.dedupe.buffer.size", "[1048576,...]");

    record Key(String type, Range widest, Range newest) {
        Key then(Key later) {
            return new Key(later.type, widest.widen(later.widest), later.newest);
        }

        @Override
        public String toString() {
            return newest.equals(Range.ANY) ? type : type + " " + widest + " " + newest;
        }
    }

    public static void main(String[] folders) throws Exception {
        var classes = Map.of(
            "broker", "kafka.server.KafkaConfig$",
            "producer", "org.apache.kafka.clients.producer.ProducerConfig",
            "consumer", "org.apache.kafka.clients.consumer.ConsumerConfig");
        var types = new TreeMap<String, Key>();
        for (String folder : folders) {
            var jars = new ArrayList<URL>();
            for (File jar : new File(folder).listFiles()) {
                jars.add(jar.toURI().toURL());
            }
            var loader = new URLClassLoader(jars.toArray(new URL[0]));
            Thread.currentThread().setContextClassLoader(loader);
            for (var role : classes.entrySet()) {
                Object definition = definition(loader.loadClass(role.getValue()));
                var keys = (Map<?, ?>) definition.getClass().getMethod("configKeys").invoke(definition);
                for (var key : keys.entrySet()) {
                    Object type = key.getValue().getClass().getField("type").get(key.getValue());
                    Object validator = key.getValue().getClass().getField("validator").get(key.getValue());
                    var range = Range.of(validator == null ? CHECKED_LATER.get(key.getKey()) : validator);
                    types.merge(role.getKey() + " " + key.getKey(), new Key(type.toString().toLowerCase(), range, range), Key::then);
                }
            }
        }
        types.forEach((key, type) -> System.out.println(key + " " + type));
    }

    /** The broker's class is a Scala object, with one instance. */
    static Object definition(Class<?> config) throws Exception {
        Object instance = config.getName().endsWith("$") ? config.getField("MODULE$").get(null) : null;
        var method = config.getDeclaredMethod("configDef");
        method.setAccessible(true);
        return method.invoke(instance);
    }
}
