import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { sendAlerts } from '../../src/monitor/alerts.ts';
import { ShelflifeError } from '../../src/policy/error.ts';
import { coreOf } from '../../src/shelflife.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { tempDir } from '../support/command.ts';
import { alertReceiver, mailReceiver } from '../support/receivers.ts';
import { SESSIONS, setting } from './setting.ts';

const HOUR = 3_600_000;
const POLICY = SESSIONS.sessions;
const REFUSED = { all: ['now', 'get', 'list', 'swap', 'earliest'], writes: ['swap'], looks: ['earliest'] };

/** A setting whose shelves alert a local receiver, and whose database can be made to refuse some kinds of call. */
async function alerting() {
  const place = await setting();
  const slack = await alertReceiver();
  const fault = { on: undefined as keyof typeof REFUSED | undefined };
  const failures = [];

  const faulty = (target) =>
    new Proxy(target, {
      get(_, key) {
        const member = target[key];
        if (key === 'state') return faulty(member);
        if (key === 'sweeper') return (policy) => faulty(target.sweeper(policy));
        if (typeof member !== 'function') return member;
        const refuses = () => REFUSED[fault.on]?.includes(key);
        return (...args) =>
          refuses() ? Promise.reject(new ShelflifeError('UNREACHABLE', 'It is away.')) : member.apply(target, args);
      },
    });

  /** A process with alerts, which settles on a change much sooner than a real one. */
  function open({ alerts = {}, ...options } = {}) {
    const shelf = place.open({ store: faulty(sqlite(place.path)), ...options });
    shelf.on('failure', ({ error }) => failures.push(error));
    const stop = sendAlerts(coreOf(shelf), { webhook: slack.url, ...alerts }, 100);
    onTestFinished(stop);
    return Object.assign(shelf, { stopAlerts: stop });
  }
  async function cron(options = {}, sweep = {}) {
    const shelf = open(options);
    await shelf.sweep(sweep).catch(() => undefined);
    await shelf.stopAlerts();
    await shelf.close();
  }
  return { ...place, plain: place.open, open, cron, slack, fault, failures };
}

beforeEach(() => void vi.stubEnv('TMPDIR', tempDir()));
afterEach(() => void vi.unstubAllEnvs());

describe('alerts from sweeps', () => {
  it('go once an incident, however many sweeps see it, with a notice on recovery', async () => {
    const { add, cron, slack, db } = await alerting();
    await add(200, -1000);
    await cron({}, { dryRun: true });
    expect(slack.heard()).toEqual([]);
    await Promise.all([cron(), cron(), cron()]);
    await cron();
    expect(slack.heard()).toEqual(['firing held sessions']);
    expect(slack.bodies[0].text).toMatch(/is held\n.*200 records.*\nFix: .*\nDatabase: sqlite:/);

    await cron({}, { approve: true });
    await cron();
    expect(slack.heard()).toEqual(['firing held sessions', 'resolved held sessions']);
    expect(await db.store.state.list('alert')).toEqual(new Map());
  });

  it('tell of a failure and of records that cannot expire, without their contents or ids', async () => {
    const { cron, slack, db } = await alerting();
    const options = { policies: { codes: POLICY } };
    await cron(options);
    await db.put('codes', { 'private-id': { expiresAt: 'private-contents' } });
    await cron(options);
    await db.update('codes', 'private-id', { expiresAt: Date.now() + HOUR });
    await cron(options);
    expect(slack.heard().sort()).toEqual([
      'firing failed codes',
      'firing stuck codes',
      'resolved failed codes',
      'resolved stuck codes',
    ]);
    expect(JSON.stringify(slack.bodies)).not.toContain('private');
  });

  it('count a policy with a window as late only once a whole window has passed a record by', async () => {
    const { add, cron, slack, clock } = await alerting();
    const options = { policies: { sessions: { ...POLICY, window: '01:00-02:00' } } };
    clock.set('2030-01-01T12:00Z');
    await add(1, -9 * HOUR);
    await cron(options);
    expect(slack.heard()).toEqual([]);
    clock.advance('1d');
    await cron(options);
    clock.set('2030-01-03T01:30Z');
    await cron(options);
    expect(slack.heard()).toEqual(['firing late sessions', 'resolved late sessions']);
  });

  it.each([500, 302])('report a send that gets %i, and leave it to the next sweep on that channel', async (status) => {
    const { add, cron, slack, failures } = await alerting();
    const mail = await mailReceiver();
    const options = { alerts: { email: { smtp: mail.url, from: 'a@example.com', to: 'b@example.com' } } };
    await add(200, -1000);
    slack.status = status;
    await cron(options);
    expect(failures).toMatchObject([{ code: 'DELIVERY', message: expect.stringContaining(`answered ${status}`) }]);
    expect(failures[0].message).not.toContain('secret-path');
    slack.status = 200;
    await cron(options);
    await cron(options);
    expect(slack.heard()).toEqual(['firing held sessions']);
    expect(mail.mails).toHaveLength(1);
  });

  it.each(['all', 'writes'])('go once for all policies when the database refuses %s', async (kind) => {
    const { cron, slack, fault } = await alerting();
    const options = { policies: { sessions: POLICY, again: { ...POLICY, collection: 'sessions' } } };
    fault.on = kind;
    await Promise.all([cron(options), cron(options)]);
    await cron(options);
    fault.on = undefined;
    await cron(options);
    await cron(options);
    expect(slack.heard()).toEqual(['firing failed null', 'resolved failed null']);
  });

  it('go in an outage even where no file can be written', async () => {
    const { cron, slack, fault } = await alerting();
    vi.stubEnv('TMPDIR', `${tempDir()}/missing`);
    fault.on = 'all';
    await cron();
    expect(slack.heard()).toEqual(['firing failed null']);
  });

  it('keep a name as text in Slack and in mail headers', async () => {
    const { plain, slack } = await alerting();
    const mail = await mailReceiver();
    const email = { smtp: mail.url, from: 'a@example.com', to: ['b@example.com', 'c@example.com'] };
    const policies = { '<!channel> & @here\r\nBcc: d@example.com': { ...POLICY, collection: 'gone' } };
    await plain({ policies, alerts: { webhook: slack.url, email } }).sweep();

    expect(slack.bodies[0].text).toContain('&lt;!channel&gt; &amp; @\u200bhere');
    expect(slack.bodies[0].mrkdwn).toBe(false);
    const [{ to, headers, body }] = mail.mails;
    expect(to).toEqual(email.to);
    expect(headers.filter((header) => /^(subject|bcc):/i.test(header))).toEqual([expect.stringMatching(/^Subject/)]);
    expect(body).toContain('gone');
  });
});

describe('alerts from workers', () => {
  it('go once for three workers, and end when another process approves', async () => {
    const { add, open, slack, plain } = await alerting();
    await add(200, -1000);
    await Promise.all([open().start(), open().start(), open().start()]);
    await expect.poll(slack.heard).toEqual(['firing held sessions']);
    await plain().sweep({ approve: true });
    await expect.poll(slack.heard).toEqual(['firing held sessions', 'resolved held sessions']);
  });

  it('tell of lateness, and try again until the receiver is back', async () => {
    const { add, open, slack, failures, clock } = await alerting();
    await add(50, -HOUR);
    slack.status = 503;
    const shelf = open({ policies: { sessions: { ...POLICY, rate: '1/s' } }, alerts: { lateAfter: '10m' } });
    await shelf.start();
    await expect.poll(() => failures.map(({ code }) => code)).toContain('DELIVERY');
    slack.status = 200;
    await expect.poll(slack.heard).toEqual(['firing late sessions']);
    clock.advance('1s');
    await shelf.update(SESSIONS);
    await expect.poll(slack.heard).toEqual(['firing late sessions', 'resolved late sessions']);
  });

  it('end an incident that was mended during a restart', async () => {
    const { open, cron, slack, db } = await alerting();
    await db.put('sessions', { a: { expiresAt: 'soon' } });
    await cron();
    await db.update('sessions', 'a', { expiresAt: Date.now() + HOUR });
    await open().start();
    await expect.poll(slack.heard).toEqual(['firing stuck sessions', 'resolved stuck sessions']);
  });

  it('tell of an outage and of its end', async () => {
    const { open, slack, fault } = await alerting();
    const shelves = [open(), open()];
    await Promise.all(shelves.map((shelf) => shelf.start()));
    await expect.poll(async () => (await shelves[0].status()).policies[0].lastSuccess).toBeDefined();
    fault.on = 'all';
    await expect.poll(slack.heard).toEqual(['firing failed null']);
    fault.on = undefined;
    await expect.poll(slack.heard).toEqual(['firing failed null', 'resolved failed null']);
  });

  it('say nothing of a failure that is over before the worker tries again', async () => {
    const { open, slack, fault } = await alerting();
    const shelf = open();
    await shelf.start();
    const states = [];
    shelf.on('state', ({ state }) => {
      states.push(state);
      fault.on = undefined;
    });
    await expect.poll(async () => (await shelf.status()).policies[0].lastSuccess).toBeDefined();
    fault.on = 'all';
    await expect.poll(() => states.slice(-2)).toEqual(['failed', 'active']);
    await sleep(1500);
    await shelf.stopAlerts();
    expect(slack.heard()).toEqual([]);
  });

  it('tell of a policy that cannot reach its records while the database answers', async () => {
    const { open, slack, fault } = await alerting();
    await open().start();
    fault.on = 'looks';
    await expect.poll(slack.heard).toEqual(['firing failed sessions']);
    fault.on = undefined;
    await expect.poll(slack.heard).toEqual(['firing failed sessions', 'resolved failed sessions']);
  });

  it('tell of a policy that still cannot reach its records when an outage has ended', async () => {
    const { open, slack, fault } = await alerting();
    const shelf = open();
    await shelf.start();
    await expect.poll(async () => (await shelf.status()).policies[0].lastSuccess).toBeDefined();
    fault.on = 'all';
    await expect.poll(slack.heard).toEqual(['firing failed null']);
    fault.on = 'looks';
    await expect
      .poll(() => slack.heard().toSorted())
      .toEqual(['firing failed null', 'firing failed sessions', 'resolved failed null']);
  });

  it.each([
    ['paused', []],
    ['held', ['firing held sessions']],
  ])('tell of an outage while the first policy is %s, so that no worker has its lease', async (state, before) => {
    const { add, open, plain, slack, fault } = await alerting();
    await (state === 'held' ? add(200, -1000) : plain().pause('sessions'));
    const shelf = open();
    const states = [];
    shelf.on('state', (event) => states.push(event.state));
    await shelf.start();
    await expect.poll(() => [states, slack.heard()]).toEqual([[state], before]);
    fault.on = 'all';
    await expect.poll(slack.heard).toEqual([...before, 'firing failed null']);
    fault.on = undefined;
    await expect.poll(slack.heard).toEqual([...before, 'firing failed null', 'resolved failed null']);
  });

  it("count the new form's hold in a rolling deploy, and not the old one's", async () => {
    const { add, open, cron, slack } = await alerting();
    const form = (keep) => ({ policies: { sessions: { since: 'expiresAt', keep } } });
    await add(200, -2 * HOUR);
    await cron(form('1d'));
    const fresh = open(form('1h'));
    await fresh.start();
    await expect.poll(slack.heard).toEqual(['firing held sessions']);
    await expect.poll(async () => (await fresh.status()).workers).toHaveLength(1);
    await cron(form('1d'));
    expect(slack.heard()).toEqual(['firing held sessions']);

    await cron(form('1h'), { approve: true });
    await cron(form('1d'));
    await expect.poll(slack.heard).toEqual(['firing held sessions', 'resolved held sessions']);
  });
});

describe('a bad alerts config', () => {
  const email = { smtp: 'smtp://127.0.0.1', from: 'a@example.com', to: 'b@example.com' };
  it.each([
    [{}, 'alerts: There is nowhere'],
    [{ webhook: 'hooks.example.com/secret' }, 'alerts.webhook: This is not an address'],
    [{ webhook: 'https://a:secret@example.com' }, 'cannot hold a user'],
    [{ email: { ...email, smtp: 'http://a:secret@example.com' } }, 'alerts.email.smtp'],
    [{ email: { ...email, to: ['ops'] } }, 'alerts.email.to: "ops" is not an email address'],
    [{ email, lateAfter: '5' }, 'alerts.lateAfter'],
  ])('%j is refused at once', async (alerts, message) => {
    const { open } = await setting();
    expect(() => open({ alerts })).toThrow(message);
    expect(() => open({ alerts })).not.toThrow(/secret/);
  });
});
