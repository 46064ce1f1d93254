#!/bin/sh
# Prints a C# program that never stops making interface dispatch stubs, on several threads, while
# another forces collections. A perf map deadlocks it on .NET 10.0.0. Its main thread allocates, and
# prints the number of rounds done so far, ten times a second.
set -eu

SLOTS=100

repeat() {
    for slot in $(seq "$SLOTS"); do echo "$1" | sed "s/#/$slot/"; done
}

cat <<END
using System;
using System.Threading;

public struct Even<T> { }
public struct Odd<T> { }

public interface IWide<T>
{
$(repeat '    int Slot#();')
}

public class Wide
{
$(repeat '    public virtual int Slot#() => 0;')
}

public class First<T> : Wide, IWide<T> { }
public class Second<T> : Wide, IWide<T> { }
public class Third<T> : Wide, IWide<T> { }

public static class Dispatch
{
    static int begun, done;

    static void CallAll<T>(IWide<T> wide)
    {
$(repeat '        wide.Slot#();')
    }

    // Three receivers take each call site through all its kinds of stub.
    public static void Round<T>()
    {
        foreach (var wide in new IWide<T>[] { new First<T>(), new Second<T>(), new Third<T>() })
            CallAll(wide);
    }

    static Type Numbered(int number) => number == 0 ? typeof(byte)
        : (number % 2 == 0 ? typeof(Even<>) : typeof(Odd<>)).MakeGenericType(Numbered(number / 2));

    static void Work()
    {
        for (var round = typeof(Dispatch).GetMethod(nameof(Round)); ; Interlocked.Increment(ref done))
            round.MakeGenericMethod(Numbered(Interlocked.Increment(ref begun))).Invoke(null, null);
    }

    static void Collect()
    {
        for (; ; Thread.Sleep(1))
            GC.Collect(0);
    }

    static void Main()
    {
        foreach (var job in new ThreadStart[] { Work, Work, Work, Work, Work, Work, Collect })
            new Thread(job) { IsBackground = true }.Start();
        for (var end = DateTime.UtcNow.AddMinutes(10); DateTime.UtcNow < end; Thread.Sleep(100))
            Console.WriteLine(done);
    }
}
END
