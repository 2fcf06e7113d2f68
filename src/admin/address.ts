import { networkInterfaces } from 'node:os';

/** Whether a listener on this address takes connections to every address of the machine. */
export function isWildcard(address: string): boolean {
  return address === '0.0.0.0' || address === '::';
}

/** Whether one of this machine's interfaces has this address. */
export function isOwnAddress(address: string): boolean {
  return Object.values(networkInterfaces()).some((list) => list?.some((own) => own.address === address));
}

/** Where a client on this machine finds a listener. Undefined if the two make no URL. */
export function listenerUrl(host: string, port: number | string): URL | undefined {
  const name = isWildcard(host) ? '127.0.0.1' : /^[^[]*:/.test(host) ? `[${host}]` : host;
  return URL.parse(`http://${name}:${port}`) ?? undefined;
}
