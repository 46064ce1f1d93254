// As ballast.c. Usage: Ballast MB FINAL_MB
using System;
using System.IO;
using System.Runtime.InteropServices;

static class Ballast
{
    static volatile int sink;

    static long HeldMb()
    {
        // Its code lies in shared memory, which is charged too.
        long kb = 0;
        foreach (string line in File.ReadLines("/proc/self/status"))
            if (line.StartsWith("RssAnon:") || line.StartsWith("RssShmem:"))
                kb += long.Parse(line[(line.IndexOf(':') + 1)..^2]);
        return kb / 1024;
    }

    static void Take()
    {
        IntPtr block = Marshal.AllocHGlobal(1 << 20);
        for (int at = 0; at < 1 << 20; at += 4096) Marshal.WriteByte(block, at, 1);
    }

    static void Work()
    {
        for (long until = Environment.TickCount64 + 200; Environment.TickCount64 < until;)
            for (int i = 0; i < 100000; i++) sink += i;
    }

    static void Main(string[] args)
    {
        Console.WriteLine(File.Exists("grow") ? "early" : "starting");
        Work();
        while (HeldMb() < long.Parse(args[0])) Take();
        Console.WriteLine("ready");
        while (!File.Exists("grow")) Work();
        for (; HeldMb() < long.Parse(args[1]); Work()) Take();
        Console.WriteLine("grown");
        for (;;) Work();
    }
}
