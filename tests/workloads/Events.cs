// Known answer: 20 forced collections, 50 exceptions, and one event from each kind of EventSource.
// Usage: Events [GO_FILE [spin]]
// It prints "started", waits for GO_FILE, does its work and prints "done". With "spin" it then
// stays busy until it is killed.
using System;
using System.Diagnostics.Tracing;
using System.IO;
using System.Threading;

[EventSource(Name = "Shop-Orders")]
sealed class OrderSource : EventSource
{
    [Event(1)]
    public void Placed(string item, int count, double price, bool paid, long change, Guid id) =>
        WriteEvent(1, item, count, price, paid, change, id);
}

sealed class Warehouse : EventSource
{
    [Event(1)]
    public void Counted(int shelves) => WriteEvent(1, shelves);
}

static class Events
{
    static long sink;

    static void Main(string[] args)
    {
        var orders = new OrderSource();
        var warehouse = new Warehouse();
        var loose = new EventSource("Shop.Loose");
        Console.WriteLine("started");
        while (args.Length > 0 && !File.Exists(args[0]))
            Thread.Sleep(10);

        for (int i = 0; i < 20; i++)
            GC.Collect();
        for (int i = 0; i < 50; i++)
        {
            try { throw i < 30 ? new InvalidOperationException("no stock") : new FormatException("bad size"); }
            catch (Exception) { }
        }
        orders.Placed("th\u00e9 \U0001F375\n\u001b[31m", 3, 2.5, true, -7, new Guid("00112233-4455-6677-8899-aabbccddeeff"));
        warehouse.Counted(12);
        loose.Write("Packed", new { Fragile = true, Boxes = 4, Size = new { Wide = 1.5f } });
        Console.WriteLine("done");

        while (args.Length > 1)
            sink = sink * 31 + 1;
    }
}
