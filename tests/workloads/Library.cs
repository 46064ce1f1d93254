// Real work in the class library, on one thread: it writes and parses JSON, searches and sorts.
// Usage: Library SECONDS
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.RegularExpressions;

public class Order
{
    public string Buyer { get; set; }
    public double Price { get; set; }
}

static class Library
{
    const MethodImplOptions Keep = MethodImplOptions.NoInlining;
    static readonly Regex Address = new Regex(@"(\w+)@(\w+)\.example");

    [MethodImpl(Keep)] static int Write(List<Order> orders, out string text) => (text = JsonSerializer.Serialize(orders)).Length;
    [MethodImpl(Keep)] static int Parse(string text) => JsonSerializer.Deserialize<List<Order>>(text).Count;
    [MethodImpl(Keep)] static int Search(string text) => Address.Matches(text).Count + 1;
    [MethodImpl(Keep)] static int Sort(List<Order> orders) => orders.OrderBy(o => o.Buyer, StringComparer.Ordinal).ToList().Count;

    static void Main(string[] args)
    {
        var orders = Enumerable.Range(0, 5000)
            .Select(n => new Order { Buyer = $"b{n * 7919 % 5003}@shop{n % 9}.example", Price = n * 1.37 }).ToList();
        var clock = Stopwatch.StartNew();
        for (int round = 0, seconds = int.Parse(args[0]); clock.Elapsed.TotalSeconds < seconds; round++)
            if (Write(orders, out string text) + Parse(text) + Search(text) + Sort(orders) > 0 && round == 150)
                Console.WriteLine("ready");
    }
}
