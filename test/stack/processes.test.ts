import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { askForRefund, expectBudgetExhausted, expectMainJob, REFUND_POLICY, REFUNDER } from '../install/main-job.ts';
import { installsWanted, ROOT, workshop } from '../install/workshop.ts';
import { freePort, needs } from '../support/programs.ts';
import { composeConfig } from './compose.ts';
import { followDockerfile } from './dockerfile.ts';
import { serveModel } from './registry.ts';

const PATIENCE = { timeout: 60_000, interval: 250 };

/**
 * The stack's services as plain processes, with the commands, variables, files and health checks that Compose gives
 * them. Only addresses and paths change: to free loopback ports, and to a copy of the checkout and scratch folders.
 */
async function plainStack() {
  const shop = workshop();
  const { services } = composeConfig();
  const checkout = await shop.copyCheckout();
  const image = await followDockerfile(shop, checkout);
  const ports = {};
  for (const port of [11434, 11435, 11436, 6379, 9090]) ports[port] = String(await freePort());

  const hostPath = ({ type, source }) =>
    type === 'bind' ? join(checkout, relative(ROOT, source)) : join(shop.folder, 'volumes', source, '.ollama');
  const withAddresses = (text) =>
    text
      .replace(/0\.0\.0\.0|\b(ollama|redis|tollcall)(?=:\d)/g, '127.0.0.1')
      .replace(/\b\d{4,5}\b/g, (port) => ports[port] ?? port);

  /** What to run for a service, and where. */
  function localised(name, command, extraEnv = {}) {
    const { volumes, environment, build } = services[name];
    for (const volume of volumes) mkdirSync(hostPath(volume), { recursive: true });
    const local = (text) =>
      withAddresses(text.replaceAll('$$', '$')).replace(/(?<=^|=)\/.*/, (path) => {
        const volume = volumes.find(({ target }) => path.startsWith(target));
        return volume ? hostPath(volume) + path.slice(volume.target.length) : path;
      });
    const variables = Object.entries({ ...(build && image.env), ...environment });
    const env = {
      ...Object.fromEntries(variables.map(([key, value]) => [key, local(value)])),
      HOME: dirname(hostPath(volumes.find(({ type }) => type === 'volume'))),
      PATH: join(image.root, 'usr/local/bin') + delimiter + process.env.PATH,
      ...extraEnv,
    };
    return [command.map(local), { env }];
  }

  const scrapeConfig = join(checkout, 'grafana/prometheus/prometheus.yml');
  writeFileSync(scrapeConfig, withAddresses(readFileSync(scrapeConfig, 'utf8')).replaceAll('15s', '1s'));

  // What each image's entry point runs.
  const commands = {
    redis: [...services.redis.command, '--bind', '0.0.0.0', '--port', '6379'],
    ollama: ['ollama', 'serve'],
    tollcall: [...image.entrypoint, ...image.cmd],
    prometheus: ['prometheus', ...services.prometheus.command],
  };
  const exec = (name, command) => shop.run(...localised(name, command));

  return {
    url: (port) => `http://127.0.0.1:${ports[port]}`,
    exec,
    async up(name) {
      const stop = shop.start(...localised(name, commands[name]));
      const [kind, ...check] = services[name].healthcheck?.test ?? image.healthcheck;
      await expect.poll(() => exec(name, kind === 'CMD' ? check : ['sh', '-c', ...check]), PATIENCE).toBeDefined();
      return stop;
    },
    async pull(...args) {
      const [command, where] = localised('pull', services.pull.entrypoint, {
        OLLAMA_HOST: `127.0.0.1:${await freePort()}`,
      });
      return shop.run([...command, ...args], where);
    },
    savePolicy(text) {
      const file = join(checkout, 'stack/policy/policy.yaml');
      writeFileSync(`${file}~`, text);
      renameSync(`${file}~`, file);
    },
  };
}

test.skipIf(!(installsWanted() && needs('docker-compose', 'git', 'ollama', 'redis-server', 'prometheus', 'wget')))(
  "the Dockerfile's steps and the stack's services work as plain processes",
  { timeout: 600_000 },
  async () => {
    const stack = await plainStack();
    const [url, adminUrl] = [stack.url(11435), stack.url(11436)];
    const cli = (...args) => stack.exec('tollcall', ['tollcall', ...args]);
    const prometheus = async (path) => (await (await fetch(`${stack.url(9090)}/api/v1/${path}`)).json()).data;
    const stopRedis = await stack.up('redis');
    const [stopProxy] = await Promise.all(['tollcall', 'ollama', 'prometheus'].map(stack.up));

    const model = await serveModel(REFUNDER);
    await stack.pull('--insecure', model);
    await stack.exec('ollama', ['ollama', 'cp', model, 'refunder']);
    // The policy as shipped blocks no valid call.
    expect((await askForRefund(url)).message.tool_calls).toHaveLength(1);

    stack.savePolicy(REFUND_POLICY);
    await expect.poll(() => cli('budget', 'list'), PATIENCE).toContain('refunds');
    await expectMainJob({ url, adminUrl, cli });

    await expect
      .poll(async () => (await prometheus('query?query=tollcall_budget_used')).result, PATIENCE)
      .toMatchObject([{ metric: { job: 'tollcall', budget: 'refunds' }, value: [expect.anything(), '20'] }]);
    expect((await prometheus('rules')).groups).toMatchObject([{ name: 'tollcall' }]);

    const link = await cli('console');
    await stopRedis('SIGKILL');
    expect(await stopProxy()).toBe(0);
    await stack.up('redis');
    await stack.up('tollcall');
    await expectBudgetExhausted(url);
    expect(await cli('console')).toBe(link);
  },
);
