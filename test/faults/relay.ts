import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP relay to a loopback port, which can lose what passes. */
export async function startRelay(port) {
  const sockets = new Set();
  let cut;
  let stalled = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    const drop = () => {
      for (const socket of [near, far]) sockets.delete(socket.destroy());
    };
    let onAnswer;
    for (const socket of [near, far]) sockets.add(socket.on('error', drop).on('close', drop));
    near.on('data', (data) => {
      if (cut && data.includes(cut.text)) [onAnswer, cut] = [cut.done, undefined];
      if (!stalled) far.write(data);
    });
    far.on('data', (data) => {
      if (onAnswer) {
        drop();
        onAnswer();
      } else if (!stalled) near.write(data);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: server.address().port,
    url: `redis://127.0.0.1:${server.address().port}`,
    /** Passes on the next command that holds `text`, and drops its connection in place of the answer. */
    cutAfter: (text) => new Promise((done) => (cut = { text, done })),
    /** From now on nothing passes, and the connections stay open. */
    stall() {
      stalled = true;
    },
    async stop() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    },
  };
}
