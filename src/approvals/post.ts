import { createHmac } from 'node:crypto';
import { unescape as percentDecode } from 'node:querystring';
import { request } from 'undici';

const MAX_ANSWER = 64 * 1024;

export interface Post {
  url: string;
  body: string;
  /** The same for each try of one message. */
  id: string;
  secret: string | undefined;
  timeout: number;
  /** Whether the answer's body matters. */
  read?: boolean;
}

/**
 * Posts JSON to a URL from the policy, signed as Standard Webhooks describes. Redirects are not followed.
 * Rejects unless the answer is a 2xx, with a message that does not hold the URL, which may be a secret.
 */
export async function post({ url, body, id, secret, timeout, read }: Post): Promise<string> {
  const timestamp = `${Math.floor(Date.now() / 1000)}`;
  const headers: Record<string, string> = {
    'content-type': 'application/json',
    'idempotency-key': id,
    'webhook-id': id,
    'webhook-timestamp': timestamp,
  };
  const { username, password } = new URL(url);
  if (username || password) {
    headers.authorization = `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')}`;
  }
  if (secret) {
    const key = secret.startsWith('whsec_') ? Buffer.from(secret.slice('whsec_'.length), 'base64') : secret;
    headers['webhook-signature'] =
      `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`;
  }
  const signal = AbortSignal.timeout(timeout);
  try {
    const response = await request(url, { method: 'POST', headers, body, signal });
    if (!read || response.statusCode >= 300) {
      response.body.dump().catch(() => {});
      if (response.statusCode >= 300) throw new Error(`status ${response.statusCode}`);
      return '';
    }
    const parts: Buffer[] = [];
    let size = 0;
    for await (const part of response.body as AsyncIterable<Buffer>) {
      parts.push(part);
      size += part.length;
      if (size > MAX_ANSWER) throw new Error(`an answer larger than ${MAX_ANSWER / 1024} kB`);
    }
    return Buffer.concat(parts).toString();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Error(signal.aborted ? 'no answer in time' : (code ?? message));
  }
}
