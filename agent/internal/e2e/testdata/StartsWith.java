import java.io.FileInputStream;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Takes a topic and pairs of a role and a properties file. For each it prints "works", or why Kafka's own code fails. */
public class StartsWith {
    public static void main(String[] args) {
        for (int at = 1; at < args.length; at += 2) {
            try (var file = new FileInputStream(args[at + 1])) {
                var settings = new Properties();
                settings.load(file);
                start(args[at], settings, args[0]);
                System.out.println("verdict: works");
            } catch (Exception failure) {
                System.out.println("verdict: " + failure + ", " + failure.getCause());
            }
        }
    }

    static void start(String role, Properties settings, String topic) throws Exception {
        switch (role) {
            case "server" -> kafka.server.KafkaConfig.fromProps(settings, false);
            case "consumer" -> new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer()).close();
            default -> {
                var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
                try {
                    producer.send(new ProducerRecord<>(topic, new byte[10])).get();
                } finally {
                    producer.close(Duration.ZERO);
                }
            }
        }
    }
}
