import { expect, it } from 'vitest';
import { post } from '../../src/approvals/post.ts';
import { startHook } from '../support/hook.ts';
import { scoped } from '../support/rig.ts';

it("sends the credentials in a hook's URL", async () => {
  const hook = await scoped(startHook());
  for (const url of [hook.url.replace('//', '//me:p%40ss%@'), hook.url]) {
    await post({ url, body: '{}', id: 'a', secret: undefined, timeout: 10_000 });
  }
  expect(hook.posts.map(({ headers }) => headers.authorization)).toEqual([`Basic ${btoa('me:p@ss%')}`, undefined]);
});
