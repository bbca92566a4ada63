// The brake holds a policy whose `where` seems to miss the records that it is meant to spare.
import { describe, expect, it } from 'vitest';
import { stores } from '../support/stores.ts';
import { ago, DAY, open } from './support.ts';

const notes = (where, keep = '1d') => ({ notes: { since: 'at', keep, ...(where && { where }) } });
const HOLD = { hold: { $ne: true } };
const sweepOnce = async (db, policies, options) => (await db.shelf(policies).sweep(options)).policies[0];

describe.each(stores)('on $name', (harness) => {
  async function seeded(hold) {
    const db = await open(harness);
    const at = db.at(ago(3 * DAY));
    await db.create('notes', ['at', 'hold']);
    await db.put('notes', { evidence: { at, hold }, plain: { at, hold: 'none' } });
    return db;
  }

  it.each([[HOLD], [{ hold: { $nin: [null, true] } }]])('%j deletes nothing beside a hold of "true"', async (where) => {
    const db = await seeded('true');
    const { state, hold } = await sweepOnce(db, notes(where));
    expect(state).toBe('held');
    expect(hold.message).toMatch(/hold is "true", which is not the true/);
    expect(hold.hint).toMatch(/List each spelling.*--yes/);
    expect(Object.keys(await db.all('notes')).sort()).toEqual(['evidence', 'plain']);

    const mended = await sweepOnce(db, notes({ hold: { $nin: ['true'] } }));
    expect(mended).toMatchObject({ state: 'done', removed: 1 });
    expect(Object.keys(await db.all('notes')).sort()).toEqual(['evidence']);
  });

  it('a hold that works needs no approval', async () => {
    const db = await seeded('yes');
    expect(await sweepOnce(db, notes({ hold: { $ne: 'yes' } }))).toMatchObject({ state: 'done', removed: 1 });
  });
});

describe('a doubted `where`', () => {
  async function seeded(fields) {
    const db = await open('mongodb');
    await db.put('notes', { evidence: { at: ago(3 * DAY), ...fields } });
    return db;
  }

  it('may be a misspelt name', async () => {
    const db = await seeded({ legal_hold: true });
    const { hold } = await sweepOnce(db, notes({ legalHold: { $exists: false } }));
    expect(hold.hint).toContain('Did you mean "legal_hold"?');
  });

  it('holds an edit that only adds it', async () => {
    const db = await seeded({ hold: 1 });
    expect(await sweepOnce(db, notes(undefined, '9d'))).toMatchObject({ state: 'done' });
    expect(await sweepOnce(db, notes(HOLD, '9d'))).toMatchObject({ state: 'held', left: 0 });
  });

  it('stays held when a later sample shows nothing, and a dry run stores nothing', async () => {
    const db = await seeded({ hold: 1 });
    expect(await sweepOnce(db, notes(HOLD), { dryRun: true })).toMatchObject({ state: 'held' });
    expect(await db.store.state.list('')).toEqual(new Map());
    await sweepOnce(db, notes(HOLD));
    await db.update('notes', 'evidence', { hold: false });
    expect(await sweepOnce(db, notes(HOLD))).toMatchObject({ state: 'held', removed: 0 });
    expect((await db.shelf(notes(HOLD)).plan()).changes[0].description).toContain('hold is 1');
  });

  it('once approved, is not doubted again when `keep` changes', async () => {
    const db = await seeded({ hold: 1 });
    const { hold } = await sweepOnce(db, notes(HOLD, '9d'));
    expect(await sweepOnce(db, notes(HOLD, '9d'), { approve: [hold.fingerprint] })).toMatchObject({ state: 'done' });
    expect(await sweepOnce(db, notes(HOLD))).toMatchObject({ state: 'done', removed: 1 });
  });

  it('is not one that only leaves records behind', async () => {
    const db = await seeded({ level: 'DEBUG', hold: false });
    expect(await sweepOnce(db, notes({ ...HOLD, level: 'debug' }))).toMatchObject({ state: 'done', removed: 0 });
  });
});
