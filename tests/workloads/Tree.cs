// Known answer: Main calls Serve, which calls Large (70%) and Small (30%), which both call Leaf.
// Once optimised, the two in the middle keep no frame pointer.
// Usage: Tree SECONDS   Now and then it prints its count of requests and its processor time so far.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Tree
{
    const MethodImplOptions Keep = MethodImplOptions.NoInlining;
    static long sink;
    static int unit; // It varies, or the calls could keep in step with the samples.

    [DllImport("libc", EntryPoint = "clock")] static extern long CpuMicroseconds();

    [MethodImpl(Keep)]
    static long Leaf(int rounds)
    {
        long x = sink;
        for (int i = 0; i < rounds; i++) x = (x * 31) ^ i;
        return x;
    }

    [MethodImpl(Keep)] static long Large() => Leaf(7 * unit) + 1;
    [MethodImpl(Keep)] static long Small() => Leaf(3 * unit) + 1;
    [MethodImpl(Keep)] static void Serve() { for (int i = 0; i < 4; i++) sink += Large() ^ Small(); }

    static void Main(string[] args)
    {
        var clock = Stopwatch.StartNew();
        for (long served = 0, end = long.Parse(args[0]) * 1000; clock.ElapsedMilliseconds < end;)
        {
            unit = 15000 + (int)(served * 7919 % 10000);
            Serve();
            if (++served % 15 == 0) Console.WriteLine(served == 1500 ? "ready" : $"{served} {CpuMicroseconds()}");
        }
    }
}
