// Works at a given depth, and prints its rounds for each second of its own CPU time, ten times a
// second. Usage: Pace DEPTH
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Pace {
    static long sink;

    static long deep(int depth) {
        if (depth > 1)
            return deep(depth - 1) + 1;
        long x = sink;
        for (int i = 0; i < 500000; i++)
            x = x * 31 + (x >>> 7);
        return x;
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        for (int depth = Integer.parseInt(args[0]);;) {
            long began = threads.getCurrentThreadCpuTime(), rounds = 0;
            for (long end = System.nanoTime() + 100000000; System.nanoTime() < end; rounds++)
                sink = deep(depth);
            System.out.println(rounds * 1e9 / (threads.getCurrentThreadCpuTime() - began));
        }
    }
}
