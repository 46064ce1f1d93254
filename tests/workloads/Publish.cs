// Does what `dotnet publish --self-contained` does, through the SDK's own library and with no
// package feed. FOLDER holds NAME.dll, its runtimeconfig and the runtime's files.
// Usage: Publish HOST FOLDER NAME [SINGLE_FILE_FOLDER]
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

static class Publish
{
    static void Main(string[] args)
    {
        string folder = args[1], name = args[2];
        HostWriter.CreateAppHost(args[0], Path.Combine(folder, name), name + ".dll");
        if (args.Length < 4) return;
        var files = Directory.GetFiles(folder).Select(path => new FileSpec(path, Path.GetFileName(path)));
        new Bundler(name, args[3], targetOS: OSPlatform.Linux, targetFrameworkVersion: Environment.Version)
            .GenerateBundle(files.ToList());
    }
}
