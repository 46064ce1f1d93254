// As convoy.c, on a monitor or, with an argument, a ReentrantLock.
// A file named "go" starts it.
import java.io.File;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

public class Convoy {
    static final Object monitor = new Object();
    static final AtomicLong waited = new AtomicLong();
    static final ExecutorService pool = Executors.newFixedThreadPool(4);
    static ReentrantLock lock;
    static long deadline;

    static void rest(int ms) {
        try {
            if (ms > 0) Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void useLock(int holdMs) {
        long begin = System.nanoTime();
        if (lock == null) {
            synchronized (monitor) {
                waited.addAndGet(System.nanoTime() - begin);
                rest(holdMs);
            }
        } else {
            lock.lock();
            waited.addAndGet(System.nanoTime() - begin);
            rest(holdMs);
            lock.unlock();
        }
    }

    static void holdLong() {
        for (; System.nanoTime() < deadline; rest(1)) {
            useLock(40);
            pool.execute(Thread::yield);
        }
    }

    static void wantBriefly() {
        for (; System.nanoTime() < deadline; rest(3)) useLock(0);
    }

    public static void main(String[] args) throws InterruptedException {
        lock = args.length > 0 ? new ReentrantLock() : null;
        Thread[] threads = new Thread[4];
        for (int i = 0; i < 4; i++) {
            pool.execute(Thread::yield);
            threads[i] = new Thread(i > 0 ? Convoy::wantBriefly : Convoy::holdLong);
        }
        System.out.println("ready");
        while (!new File("go").exists()) rest(20);
        deadline = System.nanoTime() + 2000000000L;
        for (Thread thread : threads) thread.start();
        for (Thread thread : threads) thread.join();
        System.out.println("waited " + waited.get() / 1000);
    }
}
