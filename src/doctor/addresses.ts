import { lookup } from 'node:dns/promises';
import { isOwnAddress, isWildcard, listenerUrl } from '../admin/address.ts';
import { Upstream } from '../ollama/upstream.ts';
import { isLoopback } from '../proxy/origins.ts';
import { type Finding, findingsOf } from './finding.ts';

const TIMEOUT = 5000;
const FIX = 'Give --upstream (or TOLLCALL_UPSTREAM) the URL of Ollama, whose port is 11434 by default.';

interface Addresses {
  upstream: URL;
  host: string;
  port: number;
}

/** Whether the upstream URL leads to the proxy itself: by its address, or by what answers there. */
export async function checkUpstream({ upstream, host, port }: Addresses): Promise<Finding> {
  const { ok, warning, failed } = findingsOf('upstream');
  const shown = upstream.origin;
  const samePort = Number(upstream.port || (upstream.protocol === 'https:' ? 443 : 80)) === port;
  if (samePort && (await reaches(upstream.hostname, host))) {
    return failed(`${shown} is where tollcall itself listens, so it would call itself.`, FIX);
  }
  const found = await identify(upstream);
  if (found === 'looping') return failed(`${shown} is a tollcall whose upstream points back at it.`, FIX);
  if (found === 'tollcall') return warning(`${shown} is a tollcall, and not Ollama. It may be this very one.`, FIX);
  return ok(`${shown} does not point back at tollcall.`);
}

/** What is at the proxy's own port. It may have been started with other flags than these. */
export async function checkProxy({ host, port }: Addresses): Promise<Finding> {
  const { ok, failed } = findingsOf('proxy');
  const url = listenerUrl(host, port);
  if (!url) return failed(`${host} is not an address.`, 'Give --host one such as 127.0.0.1.');
  switch (port === 0 ? 'nothing' : await identify(url)) {
    case 'nothing':
      return ok(`tollcall is not running at ${url.origin}. \`tollcall serve\` starts it.`);
    case 'tollcall':
      return ok(`tollcall is running at ${url.origin}.`);
    case 'cut_off':
      return failed(
        `The tollcall at ${url.origin} cannot reach its Ollama.`,
        'Start Ollama, or restart tollcall with the right --upstream.',
      );
    case 'looping':
      return failed(`The tollcall at ${url.origin} has an upstream that points back at it.`, `${FIX} Then restart it.`);
    case 'other':
      return failed(`Something other than tollcall listens at ${url.origin}.`, 'Choose another port with --port.');
  }
}

async function reaches(hostname: string, listening: string): Promise<boolean> {
  const resolve = async (name: string) =>
    (await lookup(name.replace(/^\[|\]$/g, ''), { all: true }).catch(() => [])).map(({ address }) => address);
  const [targets, bound] = await Promise.all([resolve(hostname), resolve(listening)]);
  const everywhere = bound.some(isWildcard);
  return targets
    .map((address) => (address === '0.0.0.0' ? '127.0.0.1' : address === '::' ? '::1' : address))
    .some((address) => bound.includes(address) || (everywhere && (isLoopback(address) || isOwnAddress(address))));
}

/** A proxy passes `/api/version` on, and has words of its own for a route that it does not serve. */
async function identify(url: URL): Promise<'nothing' | 'other' | 'tollcall' | 'cut_off' | 'looping'> {
  const server = new Upstream(url, TIMEOUT);
  const get = async (path: string) => {
    const answer = { status: 0, text: '' };
    await server
      .send(
        { path },
        (status) => Object.assign(answer, { status }),
        (data) => {
          answer.text += data;
          if (answer.text.length > 4000) throw new Error('enough');
        },
      )
      .catch((error) => Object.assign(answer, { status: error.kind === 'upstream_timeout' ? 504 : answer.status }));
    return answer;
  };
  const [version, stray] = await Promise.all([get('/api/version'), get('/tollcall/doctor')]);
  await server.close();
  if (stray.status === 0) return 'nothing';
  if (!/tollcall does not serve|tenant key/.test(stray.text)) return 'other';
  if (version.status === 508 || version.text.includes('points back')) return 'looping';
  return version.status >= 500 ? 'cut_off' : 'tollcall';
}
