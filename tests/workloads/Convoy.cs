// As Convoy.java, on a monitor or, with an argument, a ReaderWriterLockSlim.
using System;
using System.Diagnostics;
using System.IO;
using System.Threading;

static class Convoy
{
    static readonly object monitor = new object();
    static ReaderWriterLockSlim slim;
    static readonly Stopwatch clock = new Stopwatch();
    static long waited;

    static void Hold(long begin, int holdMs)
    {
        Interlocked.Add(ref waited, clock.Elapsed.Ticks - begin);
        if (holdMs > 0) Thread.Sleep(holdMs);
    }

    static void UseLock(int holdMs)
    {
        long begin = clock.Elapsed.Ticks;
        if (slim == null)
        {
            lock (monitor) Hold(begin, holdMs);
            return;
        }
        slim.EnterWriteLock();
        Hold(begin, holdMs);
        slim.ExitWriteLock();
    }

    static void HoldLong()
    {
        for (; clock.ElapsedMilliseconds < 2000; Thread.Sleep(1))
        {
            UseLock(40);
            ThreadPool.QueueUserWorkItem(_ => { });
        }
    }

    static void WantBriefly()
    {
        for (; clock.ElapsedMilliseconds < 2000; Thread.Sleep(3)) UseLock(0);
    }

    static void Main(string[] args)
    {
        if (args.Length > 0) slim = new ReaderWriterLockSlim();
        var threads = new[] { new Thread(HoldLong), new Thread(WantBriefly), new Thread(WantBriefly), new Thread(WantBriefly) };
        Console.WriteLine("ready");
        while (!File.Exists("go")) Thread.Sleep(20);
        clock.Start();
        foreach (var thread in threads) thread.Start();
        foreach (var thread in threads) thread.Join();
        Console.WriteLine("waited " + waited / 10);
        Thread.Sleep(Timeout.Infinite);
    }
}
