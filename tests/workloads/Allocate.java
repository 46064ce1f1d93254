// usage: Allocate ROUNDS
// Once there is a file "go", allocates three bytes of arrays for each byte of Order, about 1 MB a
// round, and prints the runtime's own count of the bytes. It ends once there is a file "stop".
import java.io.File;
import java.lang.management.ManagementFactory;

public class Allocate {
    static final class Order {
        long a, b, c, d, e, f; // 64 bytes, with the header
    }

    static volatile Object sink;

    static void makeArrays(int count) {
        for (int i = 0; i < count; i++) sink = new byte[192 - 16];
    }

    static void makeOrders(int count) {
        for (int i = 0; i < count; i++) sink = new Order();
    }

    public static void main(String[] args) throws Exception {
        com.sun.management.ThreadMXBean threads =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long self = Thread.currentThread().getId();
        int rounds = Integer.parseInt(args[0]);
        java.util.Random random = new java.util.Random(1);
        for (int i = 0; i < 4000; i++) sink = new byte[64000]; // no recording may count these
        System.out.println("ready");
        while (!new File("go").exists()) Thread.sleep(20);
        long before = threads.getThreadAllocatedBytes(self);
        for (int round = 0; round < rounds; round++) {
            int count = 2000 + random.nextInt(4000);
            makeArrays(count);
            makeOrders(count);
            Thread.sleep(1);
        }
        System.out.println("done " + (threads.getThreadAllocatedBytes(self) - before));
        while (!new File("stop").exists()) Thread.sleep(20);
    }
}
