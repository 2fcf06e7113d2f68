// The yardstick: a bare node:http proxy that reads nothing. Plain JavaScript, so that no loader shares its process.
import { Agent, createServer, request } from 'node:http';

const { hostname, port } = new URL(process.argv[2]);
const agent = new Agent({ keepAlive: true });

const server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
  const { method, url: path, headers } = incoming;
  const forwarded = request({ hostname, port, method, path, headers, agent }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  });
  incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
});
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}` })));
