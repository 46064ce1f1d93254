// Calls a broad part of the class library, and methods with every kind of signature. It prints
// "first", waits for a file named "go", calls more, prints "second", and spins in Late.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using System.Xml.Linq;

namespace Shop.Orders
{
    public class Outer<T>
    {
        public struct Inner { public T Value; }
        public virtual Inner Nested(in Inner a, ref T b, out Environment.SpecialFolder c) { c = 0; return a; }
    }

    public static class Names
    {
        const MethodImplOptions Keep = MethodImplOptions.NoInlining;
        static long sink;

        [MethodImpl(Keep)] static void Kinds(bool a, char b, sbyte c, byte d, short e, ushort f, uint g, ulong h, float i, double j, IntPtr k, UIntPtr l, object m, string n) { }
        [MethodImpl(Keep)] static int[,] Arrays(int[][] a, string[,,] b, List<Uri>[] c) => null;
        [MethodImpl(Keep)] static U Generic<U>(U a, Dictionary<string, U>.Enumerator b) => a;
        [MethodImpl(Keep)] static long Late(Uri a, long n) { for (int i = 0; i < n; i++) sink = (sink ^ sink << 13) + i; return sink; }

        [MethodImpl(Keep)] static void Döner() { }

        static void First()
        {
            Kinds(true, 'b', 0, 0, 0, 0, 0, 0, 0, 0, IntPtr.Zero, UIntPtr.Zero, null, null);
            Arrays(null, null, null);
            Generic(1.5m, default);
            int number = 0;
            new Outer<int>().Nested(default, ref number, out _);
            sink += Enumerable.Range(0, 99).GroupBy(n => n % 7).OrderBy(g => g.Key.ToString()).Count();
            sink += XDocument.Parse("<a b='c'><d/></a>").ToString().Length;
        }

        static async Task Second()
        {
            await Task.Delay(1);
            sink += new Regex(@"(\w+)@(\w+)", RegexOptions.Compiled).Matches("a@b c@d").Count;
            sink += JsonSerializer.Serialize(new Dictionary<string, int[]> { ["a"] = new[] { 1 } }).Length;
            sink += BigInteger.Pow(7, 300).ToString().Length + new Uri("http://a/b?c").Query.Length;
            sink += ((Expression<Func<long, string, long>>)((n, s) => n + s.Length)).Compile()(1, "");
        }

        static void Main()
        {
            First();
            Console.WriteLine("first");
            while (!File.Exists("go")) Thread.Sleep(10);
            Second().Wait();
            Late(null, 1);
            Döner();
            Console.WriteLine("second");
            for (var end = DateTime.UtcNow.AddSeconds(60); DateTime.UtcNow < end;) Late(null, 1000000);
        }
    }
}
