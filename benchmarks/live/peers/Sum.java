import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams, exactly once: a sum of quantities for each SKU, in memory, with no output but the changelog. */
public class Sum {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) {
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("application.id", arguments[2]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 1000);
        settings.put("replication.factor", 1);
        settings.put("state.dir", "kafka-streams-state");
        var builder = new StreamsBuilder();
        builder.stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .groupByKey()
            .aggregate(
                () -> 0.0,
                (sku, event, sum) -> sum + quantity(event),
                Materialized.<String, Double>as(Stores.inMemoryKeyValueStore("sums"))
                    .withKeySerde(Serdes.String())
                    .withValueSerde(Serdes.Double()));
        new KafkaStreams(builder.build(), settings).start();
    }

    private static double quantity(byte[] event) {
        try {
            return JSON.readTree(event).path("quantity").asDouble();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
