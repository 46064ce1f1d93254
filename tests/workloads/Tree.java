// Known call trees, for a JVM that is started with no option. Usage: Tree SHAPE SECONDS
// It prints "ready" once its methods are compiled.
//   split   main > split > {left 75%, right 25%} > spin
//   calls   main > calls > dispatch > Step?.apply: all prologues, epilogues and dispatch stubs
//   stubs   main > stubs > {copy, checksum, deflate, clock}: the JVM's stubs, JNI and the vdso
//   deep    main > deep, 1500 times > spin
//   waits   main > waits > {nap, spin}
import java.util.zip.CRC32;
import java.util.zip.Deflater;

public class Tree {
    static long sink;

    static long spin(long x, long count) {
        while (count > 0) {
            x = x * 31 + count;
            count -= 1 + (x & 1);
        }
        return x;
    }

    static long left(long x) { return spin(x, 30000) + 1; }
    static long right(long x) { return spin(x, 10000) + 2; }
    static void split() { sink = right(left(sink)); }

    interface Step { long apply(long x); }
    static class StepA implements Step { public long apply(long x) { return x + 1; } }
    static class StepB implements Step { public long apply(long x) { return x * 3; } }
    static class StepC implements Step { public long apply(long x) { return x ^ 5; } }
    static class StepD implements Step { public long apply(long x) { return x - 7; } }
    static final Step[] STEPS = {new StepA(), new StepB(), new StepC(), new StepD()};

    static long dispatch(int i, long x) { return STEPS[i & 3].apply(x); }
    static void calls() { for (int i = 0; i < 5000; i++) sink = dispatch(i, sink); }

    static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];
    static final CRC32 CRC = new CRC32();
    static final Deflater DEFLATER = new Deflater();

    static void copy() { for (int i = 0; i < 16; i++) System.arraycopy(FROM, i, TO, 0, 60000); }
    static void checksum() { for (int i = 0; i < 16; i++) CRC.update(FROM, i, 60000); }
    static void clock() { for (int i = 0; i < 1000; i++) sink += System.nanoTime(); }

    static void deflate() {
        DEFLATER.reset();
        DEFLATER.setInput(FROM, 0, 8000);
        DEFLATER.finish();
        sink += DEFLATER.deflate(TO);
    }

    static void stubs() { copy(); checksum(); deflate(); clock(); }

    static long deep(int depth) { return depth == 1 ? spin(sink, 3000000) : deep(depth - 1) + 1; }

    static void nap() throws InterruptedException { Thread.sleep(10); }
    static void waits() throws InterruptedException { nap(); sink = spin(sink, 400000); }

    public static void main(String[] args) throws InterruptedException {
        int shape = java.util.Arrays.asList("split", "calls", "stubs", "deep").indexOf(args[0]);
        long start = System.nanoTime(), now = start;
        long end = start + (long) (Double.parseDouble(args[1]) * 1e9);
        for (boolean ready = false; now < end; now = System.nanoTime()) {
            // Several to a reading of the clock, which is slow under emulation.
            if (shape == 0) for (int i = 0; i < 8; i++) split();
            else if (shape == 1) for (int i = 0; i < 8; i++) calls();
            else if (shape == 2) stubs();
            else if (shape == 3) sink = deep(1500);
            else waits();
            if (!ready && now - start > 500000000) {
                ready = true;
                System.out.println("ready");
            }
        }
    }
}
