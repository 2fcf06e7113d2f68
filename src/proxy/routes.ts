import { Failure } from '../conversation/failure.ts';
import { chatCompletions } from '../dialects/chat-completions.ts';
import { completions, generate } from '../dialects/completions.ts';
import type { Dialect } from '../dialects/dialect.ts';
import { messages } from '../dialects/messages.ts';
import { native } from '../dialects/native.ts';
import { responses } from '../dialects/responses.ts';
import { chat } from './chat.ts';
import { complete } from './complete.ts';
import { direct } from './direct.ts';
import { describeModel, embed, listModels, managed, pass, show } from './relay.ts';
import type { Handler } from './visit.ts';

export interface Route {
  method: 'GET' | 'POST' | 'DELETE';
  /** Matched against the path as it was sent, with nothing decoded or resolved. */
  path: string;
  handler: Handler;
  /** Spells its errors. */
  dialect: Pick<Dialect, 'error'>;
  /** It brings the controls up to date on its own trip to the store. */
  admits?: true;
}

const BLOB = '/api/blobs/:digest{sha256[:-][0-9a-f]+}';

/** Every route that the proxy serves. Any other is refused. */
export const ROUTES: Route[] = [
  { method: 'POST', path: '/api/chat', handler: chat(native), dialect: native, admits: true },
  {
    method: 'POST',
    path: '/v1/chat/completions',
    handler: chat(chatCompletions),
    dialect: chatCompletions,
    admits: true,
  },
  { method: 'POST', path: '/v1/responses', handler: chat(responses), dialect: responses, admits: true },
  { method: 'POST', path: '/v1/messages', handler: chat(messages), dialect: messages, admits: true },
  { method: 'POST', path: '/tollcall/dispatch', handler: direct, dialect: native, admits: true },

  { method: 'POST', path: '/api/generate', handler: complete(generate), dialect: native, admits: true },
  { method: 'POST', path: '/v1/completions', handler: complete(completions), dialect: completions, admits: true },
  { method: 'POST', path: '/api/embed', handler: embed, dialect: native, admits: true },
  { method: 'POST', path: '/api/embeddings', handler: embed, dialect: native, admits: true },
  { method: 'POST', path: '/v1/embeddings', handler: embed, dialect: completions, admits: true },

  { method: 'GET', path: '/', handler: pass, dialect: native },
  { method: 'GET', path: '/api/version', handler: pass, dialect: native },
  { method: 'GET', path: '/api/status', handler: pass, dialect: native },
  { method: 'GET', path: '/api/tags', handler: listModels('models'), dialect: native },
  { method: 'GET', path: '/api/ps', handler: listModels('models'), dialect: native },
  { method: 'POST', path: '/api/show', handler: show, dialect: native },
  { method: 'GET', path: '/v1/models', handler: listModels('data'), dialect: completions },
  { method: 'GET', path: '/v1/models/:model{.+}', handler: describeModel, dialect: completions },

  { method: 'POST', path: '/api/pull', handler: managed('pull'), dialect: native },
  { method: 'POST', path: '/api/push', handler: managed('push'), dialect: native },
  { method: 'POST', path: '/api/create', handler: managed('create'), dialect: native },
  { method: 'POST', path: '/api/copy', handler: managed('copy'), dialect: native },
  { method: 'DELETE', path: '/api/delete', handler: managed('delete'), dialect: native },
  { method: 'GET', path: BLOB, handler: managed('blobs'), dialect: native },
  { method: 'POST', path: BLOB, handler: managed('blobs'), dialect: native },
  { method: 'POST', path: '/api/me', handler: managed('account'), dialect: native },
  { method: 'POST', path: '/api/signout', handler: managed('account'), dialect: native },
  { method: 'DELETE', path: '/api/user/keys/:key{[\\w=-]+}', handler: managed('account'), dialect: native },
  { method: 'POST', path: '/api/experimental/web_search', handler: managed('web'), dialect: native },
  { method: 'POST', path: '/api/experimental/web_fetch', handler: managed('web'), dialect: native },
  { method: 'GET', path: '/api/experimental/model-recommendations', handler: managed('web'), dialect: native },
];

/** Most unknown routes come of a base URL with a `/v1`, an `/api` or a slash too many or too few. */
export const UNKNOWN: Route = {
  method: 'GET',
  path: 'unknown',
  dialect: native,
  handler: async (visit) => {
    const asked = stem(visit.path);
    const alike = ROUTES.filter(({ path }) => stem(path) === asked).map(({ method, path }) => `${method} ${path}`);
    const hint = alike.length > 0 ? ` Did you mean ${alike.join(' or ')}? Check the client's base URL.` : '';
    throw new Failure('not_found', `tollcall does not serve this route.${hint}`);
  },
};

function stem(path: string): string {
  return path
    .split('/')
    .filter((part) => part !== '' && part !== 'api' && part !== 'v1')
    .join('/');
}
