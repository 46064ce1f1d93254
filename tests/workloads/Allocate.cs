// As Allocate.java. A second argument is the number of arrays to allocate before it is ready,
// and with a third it does not sleep between rounds.
using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

#pragma warning disable 649
class Order
{
    public long a, b, c, d, e, f; // 64 bytes, with the header
}

static class Allocate
{
    static volatile object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void makeArrays(int count)
    {
        for (int i = 0; i < count; i++) sink = new byte[192 - 24];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void makeOrders(int count)
    {
        for (int i = 0; i < count; i++) sink = new Order();
    }

    static void Main(string[] args)
    {
        var random = new Random(1);
        for (int i = args.Length > 1 ? int.Parse(args[1]) : 4000; i > 0; i--) sink = new byte[64000];
        Console.WriteLine("ready");
        while (!File.Exists("go")) Thread.Sleep(20);
        long before = GC.GetTotalAllocatedBytes(true);
        for (int round = int.Parse(args[0]); round > 0; round--)
        {
            int count = random.Next(2000, 6000);
            makeArrays(count);
            makeOrders(count);
            if (args.Length < 3) Thread.Sleep(1);
        }
        Console.WriteLine("done " + (GC.GetTotalAllocatedBytes(true) - before));
        while (!File.Exists("stop")) Thread.Sleep(20);
    }
}
