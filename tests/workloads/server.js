// An HTTP server on loopback that routes, parses and renders, and a second process that loads it.
// It prints "ready" once it has warmed up, and ends after so many seconds of its own processor time.
// usage: server.js SECONDS
const http = require('http');
const { spawn } = require('child_process');

function parseQuery(url) {
  const [, id, query] = /^\/items\/(\d+)\?(.*)$/.exec(url);
  return { id: Number(id), ...Object.fromEntries(new URLSearchParams(query)) };
}

function score(text) {
  let hash = 0;
  for (let round = 0; round < 40; round++)
    for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 33) ^ text.charCodeAt(i)) | 0;
  return hash;
}

async function load(query) {
  await null;
  return Array.from({ length: 20 }, (_, i) => ({ id: query.id + i, rank: score(`${query.sort}-${i}`) }));
}

function render(items) {
  return JSON.stringify(items.sort((x, y) => x.rank - y.rank));
}

function serve(seconds) {
  let served = 0;
  const server = http.createServer(async (request, response) => {
    response.setHeader('Content-Type', 'application/json');
    response.end(render(await load(parseQuery(request.url))));
    if (++served === 3000) console.log('ready');
  });
  server.listen(0, '127.0.0.1', () =>
    spawn(process.execPath, [__filename, 'client', server.address().port], { stdio: 'ignore' }));
  setInterval(() => process.cpuUsage().user > seconds * 1e6 && process.exit(), 100);
}

// It ends when the server does.
function request(port) {
  const batch = 'GET /items/7?sort=name&page=2 HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(8);
  const socket = require('net').connect(port, '127.0.0.1', () => socket.write(batch));
  let answers = 0;
  socket.on('data', (data) => {
    for (answers += data.toString().split('200 OK').length - 1; answers >= 8; answers -= 8)
      socket.write(batch);
  });
}

if (process.argv[2] === 'client') for (let i = 0; i < 8; i++) request(process.argv[3]);
else serve(Number(process.argv[2]));
