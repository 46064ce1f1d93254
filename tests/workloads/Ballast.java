// As ballast.c. Usage: Ballast MB FINAL_MB
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

public class Ballast {
    static final List<ByteBuffer> kept = new ArrayList<>();
    static volatile long sink;

    static long heldMb() throws IOException {
        String[] pages = new String(Files.readAllBytes(Paths.get("/proc/self/statm"))).split(" ");
        return (Long.parseLong(pages[1]) - Long.parseLong(pages[2])) / 256;
    }

    static void take() {
        kept.add(ByteBuffer.allocateDirect(1 << 20));
    }

    static void work() {
        for (long until = System.nanoTime() + 200_000_000; System.nanoTime() < until; )
            for (int i = 0; i < 100_000; i++) sink += i;
    }

    public static void main(String[] args) throws IOException {
        File grow = new File("grow");
        work();
        while (heldMb() < Long.parseLong(args[0])) take();
        System.out.println("ready");
        while (!grow.exists()) work();
        for (; heldMb() < Long.parseLong(args[1]); work()) take();
        System.out.println("grown");
        for (;;) work();
    }
}
