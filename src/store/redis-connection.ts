import { Redis, type RedisOptions } from 'ioredis';

const OPTIONS = {
  lazyConnect: true,
  // While Redis is away, fail at once: a queue would charge calls long after their clients were told no.
  enableOfflineQueue: false,
  maxRetriesPerRequest: null,
  connectTimeout: 3000,
  // A connection that has gone silent is replaced, as is one to a primary that has become a replica.
  socketTimeout: 5000,
  reconnectOnError: (error: Error) => error.message.includes('READONLY'),
  retryStrategy: (attempt: number) => Math.min(attempt * 25, 500),
  // A Sentinel that accepts connections and says nothing must not keep the others from being asked.
  sentinelCommandTimeout: 1000,
  sentinelRetryStrategy: (attempt: number) => Math.min(attempt * 25, 500),
} satisfies RedisOptions;

const SENTINEL = /^redis(s?)\+sentinel:\/\/(?:([^:@]*)(?::([^@]*))?@)?([^/]+)\/([^/?]+)(?:\/(\d+))?(?:\?(.*))?$/;

/** A client, not yet connected, for `redis://`, `rediss://` or `redis+sentinel://HOST:PORT,HOST:PORT/NAME[/DB]`. */
export function createClient(url: string): Redis {
  if (/^rediss?:\/\//.test(url) && URL.canParse(url)) return new Redis(url, OPTIONS);
  const [, tls, username, password, hosts, name, db, query] = SENTINEL.exec(url) ?? [];
  if (!hosts?.split(',').every((host) => URL.canParse(`redis://${host}`))) {
    throw new Error('the Redis URL must be redis://HOST:PORT, rediss://HOST:PORT or redis+sentinel://HOST:PORT,…/NAME');
  }
  return new Redis({
    ...OPTIONS,
    sentinels: hosts.split(',').map((host) => {
      const { hostname, port } = new URL(`redis://${host}`);
      return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 26379) };
    }),
    name,
    db: Number(db ?? 0),
    username: username ? decodeURIComponent(username) : undefined,
    password: password ? decodeURIComponent(password) : undefined,
    sentinelPassword: new URLSearchParams(query).get('sentinelPassword') ?? undefined,
    failoverDetector: true,
    ...(tls && { tls: {}, enableTLSForSentinelMode: true }),
  });
}
