import type { IncomingMessage } from 'node:http';
import { BlockList, isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { LRUCache } from 'lru-cache';
import { Failure } from '../conversation/failure.ts';
import { matchesGlob } from '../text/glob.ts';
import { clip, visible } from '../text/visible.ts';

const LOCAL_NAME = /(^|\.)localhost$|\.(local|internal)$/;
const LOCAL_ORIGIN =
  /^https?:\/\/(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?$|^(app|file|tauri|vscode-webview|vscode-file):\/\//;
const PRIVATE = ['127.0.0.0/8', '10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '0.0.0.0/32', '::/127', 'fc00::/7'];

export interface OriginOptions {
  /** Names or globs beyond those that Ollama accepts. */
  allowedHosts: string[];
  origins: string[];
  /** Whether the Host header is checked at all. */
  checksHost(): boolean;
}

/** Ollama's defences against web pages: the Host check stops DNS rebinding, and the Origin check stops other sites. */
export function createOriginCheck(options: OriginOptions): (request: IncomingMessage) => void {
  const addresses = new BlockList();
  for (const [network = '', bits] of PRIVATE.map((range) => range.split('/'))) {
    addresses.addSubnet(network, Number(bits), familyOf(network));
  }
  for (const own of Object.values(networkInterfaces()).flat())
    if (own) addresses.addAddress(own.address, familyOf(own.address));
  const names = [hostname(), ...options.allowedHosts].map((name) => name.toLowerCase());
  const hosts = new LRUCache<string, boolean>({
    max: 100,
    memoMethod(host) {
      const name = host
        .toLowerCase()
        .replace(/:\d*$/, '')
        .replace(/^\[(.*)\]$/, '$1');
      if (names.some((glob) => matchesGlob(glob, name))) return true;
      return isIP(name) ? addresses.check(name, familyOf(name)) : name === '' || LOCAL_NAME.test(name);
    },
  });

  return ({ headers: { host = '', origin } }) => {
    if (!hosts.memo(host) && options.checksHost()) throw refusal('Host', host, '--allowed-hosts');
    if (origin === undefined || origin === `http://${host}` || origin === `https://${host}`) return;
    if (LOCAL_ORIGIN.test(origin) || options.origins.some((glob) => matchesGlob(glob, origin))) return;
    throw refusal('Origin', origin, '--origins');
  };
}

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}

function refusal(header: string, value: string, flag: string): Failure {
  return new Failure('forbidden', `The ${header} "${clip(visible(value), 100)}" is not allowed. Add it to ${flag}.`);
}
