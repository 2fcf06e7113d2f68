import type { Store } from './store.ts';

/** Redis if there is a URL, else the embedded store. Only the one in use is loaded. */
export async function openStore(options: { redis?: string; dataDir: string }): Promise<Store> {
  if (options.redis) return (await import('./redis.ts')).RedisStore.open(options.redis);
  const { EmbeddedStore } = await import('./embedded.ts');
  try {
    return new EmbeddedStore(options.dataDir);
  } catch (error) {
    throw new Error(`cannot open the store in ${options.dataDir}: ${(error as Error).message}`);
  }
}
