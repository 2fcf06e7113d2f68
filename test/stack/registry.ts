import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { buildModel } from '../support/scripted-model.mjs';

/** A model registry on loopback, for the running test, that holds one scripted model. Answers the name to pull. */
export async function serveModel(script) {
  const { gguf, modelfile } = buildModel(script);
  const parameters = [...modelfile.matchAll(/^PARAMETER (\w+) ([\d.]+)$/gm)].map(([, name, value]) => [name, +value]);
  const blobs = new Map();
  const layer = (type, content) => {
    const bytes = Buffer.from(content);
    const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    blobs.set(digest, bytes);
    return { mediaType: `application/vnd.${type}`, digest, size: bytes.length };
  };
  const manifest = JSON.stringify({
    schemaVersion: 2,
    config: layer('docker.container.image.v1+json', '{"model_format":"gguf"}'),
    layers: [
      layer('ollama.image.model', gguf),
      layer('ollama.image.template', modelfile.split('"""')[1]),
      layer('ollama.image.params', JSON.stringify(Object.fromEntries(parameters))),
    ],
  });

  const server = createServer(({ url }, response) => {
    const body = blobs.get(url.split('/').at(-1)) ?? Buffer.from(manifest);
    // Ollama downloads a blob from its Location.
    response.writeHead(200, { 'content-length': body.length, location: url }).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}/library/model`;
}
