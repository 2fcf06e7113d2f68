import { parseLinks } from '../links.ts';
import { sentence } from '../wording.ts';

const TOKEN = 'tollcall-token';

/** `status` is 0 if the proxy did not answer. */
export class ApiError extends Error {
  readonly status: number;

  constructor(message: string, status: number) {
    super(message);
    this.status = status;
  }
}

/** The token lasts as long as the tab. It is no cookie, so the browser never sends it by itself. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value: string) => sessionStorage.setItem(TOKEN, value),
  clear: () => sessionStorage.removeItem(TOKEN),
};

export async function api<T>(method: string, target: string, body?: object, bearer?: string): Promise<T> {
  return (await request<T>(method, target, body, bearer)).value;
}

/** One page of a list, and the targets in its Link header. */
export async function page<T>(target: string): Promise<{ items: T[]; next?: string; prev?: string }> {
  const { value, headers } = await request<T[]>('GET', target);
  return { items: value, ...parseLinks(headers.get('link')) };
}

/** A query string of the values that are not empty. */
export function query(values: Record<string, string | undefined>): string {
  return `?${new URLSearchParams(Object.entries(values).filter((entry): entry is [string, string] => !!entry[1]))}`;
}

/** An error's message as a sentence. */
export function messageOf(error: unknown): string {
  return sentence((error as Error).message);
}

async function request<T>(method: string, target: string, body?: object, bearer = token.get() ?? '') {
  if (!/^[ -~]+$/.test(bearer)) throw new ApiError('the admin token is wrong', 401);
  try {
    // Relative, so that the console also works under a reverse proxy's prefix.
    const response = await fetch(`.${target}`, {
      method,
      headers: { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(15_000),
    });
    const value = await response.json();
    if (!response.ok) throw new ApiError(`${value.error}`, response.status);
    return { value: value as T, headers: response.headers };
  } catch (error) {
    throw error instanceof ApiError ? error : new ApiError('the proxy does not answer', 0);
  }
}
