// Loads, compiles, deoptimises and unloads without end, so that addresses are always being used
// again by code of the very same shape. Usage: Churn SECONDS [MILLISECONDS FOR EACH CLASS]
// A wrong name shows: laneK calls only GenK_*.applyAsLong, which calls only its own class's spin.
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Churn {
    static long sink;

    static class Loader extends ClassLoader {
        LongUnaryOperator make(String template, String name) throws Exception {
            byte[] code = template.replace("Gen0_000000", name).getBytes(StandardCharsets.ISO_8859_1);
            java.lang.reflect.Constructor<?> made =
                defineClass(name, code, 0, code.length).getDeclaredConstructor();
            made.setAccessible(true);
            return (LongUnaryOperator) made.newInstance();
        }
    }

    static void lane0(LongUnaryOperator gen) { sink = gen.applyAsLong(sink); }
    static void lane1(LongUnaryOperator gen) { sink = gen.applyAsLong(sink); }
    static void lane2(LongUnaryOperator gen) { sink = gen.applyAsLong(sink); }
    static void lane3(LongUnaryOperator gen) { sink = gen.applyAsLong(sink); }
    static void lane4(LongUnaryOperator gen) { sink = gen.applyAsLong(sink); }

    static void use(int lane, LongUnaryOperator gen) {
        if (lane == 0) lane0(gen);
        else if (lane == 1) lane1(gen);
        else if (lane == 2) lane2(gen);
        else if (lane == 3) lane3(gen);
        else lane4(gen);
    }

    public static void main(String[] args) throws Exception {
        String template = new String(
            Files.readAllBytes(Paths.get(Churn.class.getResource("Gen0_000000.class").toURI())),
            StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        long each = args.length > 1 ? Long.parseLong(args[1]) * 1000000 : 30000000;
        java.util.Random random = new java.util.Random(1);
        System.out.println("ready");
        for (int count = 1; System.nanoTime() < end; count++) {
            int lane = random.nextInt(5);
            LongUnaryOperator gen =
                new Loader().make(template, "Gen" + lane + "_" + String.valueOf(1000000 + count).substring(1));
            for (long until = System.nanoTime() + each; System.nanoTime() < until;)
                use(lane, gen);
            gen = null;
            System.gc();
        }
    }
}

class Gen0_000000 implements LongUnaryOperator {
    static long spin(long x) {
        for (int i = 0; i < 500; i++)
            x = x * 31 + i;
        return x;
    }

    public long applyAsLong(long x) { return spin(x) + 1; }
}
