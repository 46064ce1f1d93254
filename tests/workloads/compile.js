// TypeScript's compiler checks its own declarations and this folder's scripts, again and again. It
// prints "ready" once the compiler is loaded, and ends after so many seconds of processor time.
// usage: compile.js TYPESCRIPT_FOLDER SECONDS
const ts = require(process.argv[2]);

function compile() {
  const files = [`${process.argv[2]}/lib/typescript.d.ts`, `${__dirname}/server.js`, `${__dirname}/churn.js`];
  const program = ts.createProgram(files, { allowJs: true, checkJs: true, strict: true, target: ts.ScriptTarget.ES2020, outDir: '/' });
  ts.getPreEmitDiagnostics(program);
  program.emit(undefined, () => {});
}

require('fs').writeSync(1, 'ready\n');
while (process.cpuUsage().user < process.argv[3] * 1e6) compile();
