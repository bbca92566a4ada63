import { describe, expect, it } from 'vitest';
import { command, project } from '../support/command.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { stores } from '../support/stores.ts';

describe.each(stores)('$name', (harness) => {
  it('deletes nothing by a misspelt field, and suggests the right one', async () => {
    const db = await arena(harness);
    const declared = harness.name === 'rtdb' ? ['expiredAt'] : ['expireAt'];
    await db.seed(
      'codes',
      many(3, 'r', () => ({ expireAt: db.at(-DAY) })),
      declared,
    );
    const report = await db.shelf({ codes: { expireAt: 'expiredAt' } }).sweep();
    const { error, stuck } = report.policies[0];
    expect(report).toMatchObject({ ok: false, removed: 0 });
    expect((error ?? stuck[0]).hint).toContain('expireAt');
    expect(await db.ids('codes')).toHaveLength(3);
  });

  it('expires only the declared format, and names the format of the rest', async () => {
    const db = await arena(harness);
    const formats = db.store.dialect.formats.filter((format) => !format.endsWith('Id'));
    for (const format of formats) {
      await db.seed(format, Object.fromEntries(formats.map((one) => [one, { at: db.at(-DAY, one) }])));
      const report = await db.shelf({ [format]: { expireAt: 'at', format } }).sweep();
      const others = formats.filter((one) => one !== format).sort();
      expect(await db.ids(format)).toEqual(others);
      expect(report.ok).toBe(false);
      expect(report.policies[0].stuck.map(({ fits, count }) => [fits, count]).sort()).toEqual(
        others.map((one) => [one, 1]),
      );
    }
  });

  it('takes keep: 0s to mean at that instant', async () => {
    const db = await arena(harness);
    await db.seed('logs', { past: { at: db.at(-1000) }, future: { at: db.at(DAY) } });
    await db.shelf({ logs: { since: 'at', keep: '0s' } }).sweep();
    expect(await db.ids('logs')).toEqual(['future']);
  });

  it('holds a shortened policy, with its share, until that very form is approved', async () => {
    const db = await arena(harness);
    await db.seed(
      'messages',
      many(730, 'day', (n) => ({ at: db.at(-(n + 0.5) * DAY) })),
    );
    await db.seed('codes', { old: { at: db.at(-1000) } });
    const keeping = (keep) => db.shelf({ messages: { since: 'at', keep }, codes: { expireAt: 'at' } });
    expect(await keeping('1095d').sweep()).toMatchObject({ ok: true, removed: 1 });

    await db.put('codes', { older: { at: db.at(-2000) } });
    const { ok, policies } = await keeping('30d').sweep();
    const { hold } = policies[0];
    expect([ok, ...policies.map(({ state, removed }) => [state, removed])]).toEqual([false, ['held', 0], ['done', 1]]);
    expect(hold.count).toBe(700);
    expect(hold.message).toContain('(96%)');
    expect(hold.hint).toContain(hold.fingerprint);

    expect((await keeping('20d').sweep({ approve: [hold.fingerprint] })).policies[0].state).toBe('held');
    expect(await db.ids('messages')).toHaveLength(730);
    expect(await keeping('30d').sweep({ approve: [hold.fingerprint] })).toMatchObject({ ok: true, removed: 700 });
    expect(await db.ids('messages')).toEqual(Object.keys(many(30, 'day', () => 0)).sort());
  });

  it('spares a record that is renewed after the sweep has seen it', async () => {
    const db = await arena(harness);
    await db.seed('sessions', { renewed: { at: db.at(-2000) }, gone: { at: db.at(-1000) } });
    const store = db.aroundSteps(async (step) => {
      await db.update('sessions', 'renewed', { at: db.at(DAY) });
      return step();
    });
    expect((await db.shelf({ sessions: { expireAt: 'at' } }, { store }).sweep()).removed).toBe(1);
    expect(await db.ids('sessions')).toEqual(['renewed']);
  });

  it('removes every page of a backlog, or stops cleanly and says what is left', async () => {
    const db = await arena(harness);
    await db.seed('codes', { ...many(1000, 'r', (n) => ({ at: db.at(-1000 - n) })), live: { at: db.at(DAY) } });
    const tuning = { ...db.store.tuning, firstStep: 400, largestStep: 400 };
    const shelf = db.shelf({ codes: { expireAt: 'at', concurrency: 1 } }, { store: { tuning } });
    const stop = new AbortController();
    shelf.on('removed', () => stop.abort());

    const [first] = (await shelf.sweep({ approve: true, signal: stop.signal })).policies;
    expect(first.state).toBe('stopped');
    expect(first.removed).toBeLessThan(1000);
    expect(first.left).toBe(1000 - first.removed);
    expect((await shelf.sweep()).policies[0]).toMatchObject({ state: 'done', removed: first.left, left: 0 });
    expect(await db.ids('codes')).toEqual(['live']);
  });

  it.each([-DAY, DAY])("goes by the database's clock when the host's is %i ms off", async (skew) => {
    const db = await arena(harness);
    await db.seed('codes', { past: { at: db.at(-60_000) }, future: { at: db.at(600_000) } });
    // Only shelflife's process is skewed: the test servers that share it must keep their own time.
    const skewed = `const Real=Date;globalThis.Date=new Proxy(Real,{construct:(t,a,n)=>Reflect.construct(t,a.length?a:[Real.now()+${skew}],n),get:(t,k)=>k==='now'?()=>t.now()+${skew}:t[k]})`;
    const env = { ...db.env, NODE_OPTIONS: `--import data:text/javascript,${encodeURIComponent(skewed)}` };
    const { code } = await command(['sweep'], {
      cwd: project({ store: db.url, policies: { codes: { expireAt: 'at' } } }),
      env,
    });
    expect([code, await db.ids('codes')]).toEqual([0, ['future']]);
  });
});
