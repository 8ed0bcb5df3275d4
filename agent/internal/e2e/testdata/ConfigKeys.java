import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Map;
import java.util.TreeMap;

/** Prints "ROLE KEY TYPE" for each setting of the Kafka versions whose jar folders are given. A later version's type wins. */
public class ConfigKeys {
    public static void main(String[] folders) throws Exception {
        var classes = Map.of(
            "broker", "kafka.server.KafkaConfig$",
            "producer", "org.apache.kafka.clients.producer.ProducerConfig",
            "consumer", "org.apache.kafka.clients.consumer.ConsumerConfig");
        var types = new TreeMap<String, String>();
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
                    types.put(role.getKey() + " " + key.getKey(), type.toString().toLowerCase());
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
