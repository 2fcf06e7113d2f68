import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { freePort, needs } from '../support/programs.ts';
import { TOKEN, until } from '../support/proxy.ts';
import { scratchFolder } from './app.ts';
import { desk, HOSTILE, POLICY } from './desk.ts';

describe.skipIf(!needs('chromium'))('the console', () => {
  let browser;
  beforeAll(async () => {
    const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath });
  });
  afterAll(() => browser.close());

  /** Fails the test if the page throws, breaks its content policy or asks another origin for anything. */
  async function open({ adminUrl }, { hash = `#token=${TOKEN}`, ...options } = {}) {
    const page = await browser.newPage(options);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (request) => request.url().startsWith(adminUrl) || faults.push(request.url()));
    page.setDefaultTimeout(20_000);
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${adminUrl}/${hash}`);
    return {
      page,
      sees: (text, within = '#app') => page.locator(within).getByText(text).first().waitFor(),
      button: (name) => page.getByRole('button', { name, exact: true }),
      armed: () => page.locator('.go[aria-disabled=false]').waitFor(),
    };
  }

  async function refunds({ agent, proxy }, ...amounts) {
    const replies = [];
    for (const amount of amounts) await proxy.waiting(replies.push(agent('refundOrder', { amount })));
    return replies;
  }

  it('signs in by a pasted token or a link, and keeps the token out of the address', async () => {
    const { proxy } = await desk();
    const { page, sees, button } = await open(proxy, { hash: '' });
    await page.getByLabel('Admin token').fill('wrong');
    await page.keyboard.press('Enter');
    await sees('The admin token is wrong', '#sign-in');
    await page.getByLabel('Admin token').fill(TOKEN);
    await page.keyboard.press('Enter');
    await sees('Nothing is waiting');
    await button('Settings').click();
    await button('Sign out').click();
    await button('Sign in').waitFor();

    await page.goto(`${proxy.adminUrl}/#token=${TOKEN}`);
    await sees('Nothing is waiting');
    expect(page.url()).toBe(`${proxy.adminUrl}/`);
    expect(await page.context().cookies()).toEqual([]);
  });

  it('shows a call in full, and a double click dispatches it once', async () => {
    const scene = await desk();
    const { page, sees, button } = await open(scene.proxy);
    const [reply] = await refunds(scene, 400, 500);
    for (const text of ['Large refunds need approval.', 'Please see to it', /agent waits \d/, '0 + 400 of 1,000 usd']) {
      await sees(text, '.open-call');
    }
    await until(async () => (await page.title()) === '(2) tollcall');
    await button('Approve').dblclick();
    expect((await reply).calls).toEqual([{ name: 'refundOrder', arguments: { amount: 400 } }]);
    await sees('Approved by console.', '.timeline');
    expect(await scene.proxy.waiting()).toMatchObject([{ arguments: { amount: 500 } }]);
  });

  it('declines with a note and recalls a held call, by keyboard alone', async () => {
    const scene = await desk();
    const [refund] = await refunds(scene, 400);
    const mail = scene.agent('sendEmail', { to: 'all@example.com' });
    await scene.proxy.waiting(2);
    const { page, sees, armed } = await open(scene.proxy);
    await armed();
    await page.keyboard.press('n');
    await page.keyboard.type('Ask Accounts, j k.');
    await page.keyboard.press('Escape');
    await page.keyboard.press('Shift+D');
    expect((await refund).reasons).toEqual(['declined']);
    await page.keyboard.press('j');
    await sees(/goes in \d+s/, '.call');
    await armed();
    await page.keyboard.press('Shift+D');
    expect((await mail).reasons).toEqual(['recalled']);
    expect(await scene.proxy.journal('event=declined')).toMatchObject([{ note: 'Ask Accounts, j k.' }, {}]);
  });

  it('keeps the note, the focus and the open call while the queue changes', async () => {
    const scene = await desk();
    await refunds(scene, 101);
    const { page, sees } = await open(scene.proxy);
    const note = page.getByLabel('Note');
    await note.fill('half a th');
    scene.agent('refundOrder', { amount: 102 });
    const [first] = await scene.proxy.waiting(2);
    await scene.proxy.admin(`/api/approvals/${first.id}/decline`, 'POST', { by: 'other' });
    await sees('Declined by other.', '.call');
    await page.keyboard.type('ought');
    expect(await note.inputValue()).toBe('half a thought');
    expect(await page.locator('.call .values').innerText()).toContain('101');

    await page.keyboard.press('Escape');
    await page.keyboard.press('Shift+A');
    // Sent in one task, so that the press surely comes before the next call could have been read.
    await page.evaluate(() => {
      dispatchEvent(new KeyboardEvent('keydown', { key: 'j' }));
      dispatchEvent(new KeyboardEvent('keydown', { key: 'A', shiftKey: true }));
    });
    await page.locator('.go[aria-disabled=false]').waitFor();
    expect(await scene.proxy.waiting()).toMatchObject([{ arguments: { amount: 102 } }]);
  });

  it('shows hostile text as text, in a diff that fits a dark phone', async () => {
    const { agent, proxy } = await desk();
    agent('editFile', { path: HOSTILE + 'x'.repeat(500), before: 'a\nb', after: 'a\nb\u200b' });
    const phone = { viewport: { width: 360, height: 740 }, colorScheme: 'dark', hasTouch: true };
    const { page, sees } = await open(proxy, phone);
    await sees('<img src=x onerror=alert(1)>', '.call');
    expect(await page.locator('.call mark').allInnerTexts()).toEqual(['\\u{1b}', '\\u{9b}', '\\u{202e}', '\\u{200b}']);
    expect(await page.locator('.diff del, .diff ins').allTextContents()).toEqual(['-b', '+b\\u{200b}']);
    expect(await page.locator('main img').count()).toBe(0);
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe('rgb(14, 16, 22)');
    for (const [key, shown] of Object.entries({ 1: '.call', 2: '.feed .row', 3: '.budget' })) {
      await page.keyboard.press(key);
      await page.locator(`main ${shown}`).first().waitFor();
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    }
  });

  it("filters the live feed, and explains a refusal in its run's timeline", async () => {
    const { agent, proxy } = await desk();
    const { page, sees } = await open(proxy);
    await page.getByRole('link', { name: 'Decisions' }).click();
    await sees('No decisions yet');
    const headers = { 'x-tollcall-session': 's', 'x-tollcall-run': 'r' };
    await agent('getOrder', { id: 'mine' }, { headers });
    await agent('deleteCustomer', {}, { headers });
    await agent('getOrder', { id: 'other' });
    await sees('"other"');
    await page.getByLabel('Event').selectOption('refused');
    await until(async () => (await page.locator('.feed .row').count()) === 1);
    await page.locator('.feed .row').click();
    await sees('deny (unlisted)');
    expect(await page.locator('.timeline .tool').allInnerTexts()).toEqual(['getOrder', 'deleteCustomer']);
  });

  it('finds one of 1,000 tenants and edits its limit in place', async () => {
    const tenants = Array.from({ length: 1000 }, (_, i) => `  t${i}: { key: key-of-tenant-number-${i} }`);
    const { agent, proxy } = await desk({ policy: `${POLICY}tenants:\n${tenants.join('\n')}` });
    const refund = () => agent('refundOrder', { amount: 30 }, { key: 'key-of-tenant-number-777' });
    await refund();
    const { page, sees, button } = await open(proxy);
    await page.getByRole('link', { name: 'Budgets' }).click();
    await sees('1,000 tenants');
    expect(await page.locator('.tenants h2').first().innerText()).toBe('t777');
    await page.keyboard.press('/');
    await page.keyboard.type('777');
    await page.getByRole('button', { name: '1,000 usd' }).click();
    await page.keyboard.type('7,');
    await refund();
    await sees('60 of');
    await page.keyboard.press('Enter');
    await sees('Write a plain number');
    await page.keyboard.press('Backspace');
    await page.keyboard.type('0\n');
    await sees('70 usd');
    expect((await refund()).reasons).toEqual(['budget']);

    await page.getByRole('button', { name: '70 usd' }).click();
    await button('Reset use…').click();
    expect(await proxy.used('daily', 't777')).toBe(60);
    await button('Really forget 60 usd?').click({ delay: 450 });
    await sees(/^0 of/);
    await page.getByRole('button', { name: '70 usd' }).click();
    await button("Use the policy's").click();
    await sees('1,000 usd');
  });

  it('pauses and resumes a tool', async () => {
    const { agent, proxy } = await desk();
    const { page, sees, button } = await open(proxy);
    await button('Pause…').click();
    await page.getByLabel('Tool or glob').fill('getOrder');
    await button('Pause').click();
    await sees('getOrder for every tenant');
    expect((await agent('getOrder', { id: '1' })).reasons).toEqual(['paused']);
    await button('Resume').click();
    await button('Resume').waitFor({ state: 'detached' });
    expect((await agent('getOrder', { id: '1' })).calls).toHaveLength(1);
  });

  it('says when it is disconnected, and carries on with the same note when the proxy is back', async () => {
    const options = { dataDir: scratchFolder(), args: ['--admin-port', `${await freePort()}`] };
    const scene = await desk(options);
    await refunds(scene, 400);
    const { page, sees, button } = await open(scene.proxy);
    await page.getByLabel('Note').fill('Checked.');
    await scene.proxy.stop();
    await sees('Disconnected');
    await button('Approve').click();
    await sees('Your answer was not confirmed');
    const { proxy } = await desk(options);
    await sees('Live');
    await button('Approve').click();
    await sees('Approved.');
    expect(await proxy.journal('event=approved')).toMatchObject([{ note: 'Checked.' }]);
  });
});
