// Four threads make, run and drop code, so its addresses are used again: w0 and w1 as
// DynamicMethods, w2 and w3 as collectible assemblies. Thread wT only ever runs gen_T_*.
// Usage: Unloading SECONDS
using System;
using System.Diagnostics;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;

static class Unloading
{
    const int SetName = 15;
    [DllImport("libc")] static extern int prctl(int option, string name);

    static readonly Type[] Parameters = { typeof(long) };

    // do { x = x * factor + n; } while (--n != 0);
    static void EmitLoop(ILGenerator il, long factor)
    {
        var top = il.DefineLabel();
        il.DeclareLocal(typeof(long));
        il.MarkLabel(top);
        il.Emit(OpCodes.Ldloc_0); il.Emit(OpCodes.Ldc_I8, factor); il.Emit(OpCodes.Mul);
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Add); il.Emit(OpCodes.Stloc_0);
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Ldc_I8, 1L); il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup); il.Emit(OpCodes.Starg_S, (byte)0); il.Emit(OpCodes.Brtrue, top);
        il.Emit(OpCodes.Ldloc_0); il.Emit(OpCodes.Ret);
    }

    static MethodInfo Dynamic(string name, long factor)
    {
        var method = new DynamicMethod(name, typeof(long), Parameters);
        EmitLoop(method.GetILGenerator(), factor);
        return method;
    }

    static MethodInfo Collectible(string name, long factor)
    {
        var type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin").DefineType("Plugin", TypeAttributes.Public);
        var method = type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static, typeof(long), Parameters);
        EmitLoop(method.GetILGenerator(), factor);
        return type.CreateType().GetMethod(name);
    }

    static void Work(int id, int seconds)
    {
        prctl(SetName, $"w{id}"); // 3.1 does not tell the kernel a thread's name
        var clock = Stopwatch.StartNew();
        for (int n = 0; clock.Elapsed.TotalSeconds < seconds; n++)
        {
            var method = id < 2 ? Dynamic($"gen_{id}_{n}", 2 * n + 1001) : Collectible($"gen_{id}_{n}", 2 * n + 1001);
            ((Func<long, long>)method.CreateDelegate(typeof(Func<long, long>)))(3000000);
            if (n % 10 == 0) GC.Collect();
        }
    }

    static void Main(string[] args)
    {
        Console.WriteLine("ready");
        foreach (int id in new[] { 0, 1, 2, 3 })
            new Thread(() => Work(id, int.Parse(args[0]))).Start();
    }
}
