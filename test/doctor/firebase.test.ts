import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parse } from 'jsonc-parser';
import { describe, expect, it } from 'vitest';
import { JsonFile } from '../../src/doctor/json-file.ts';
import { openFirestoreFixture } from '../support/firestore-harness.ts';
import { openOnTestServer } from '../support/rtdb-harness.ts';
import { ago, ahead, DAY, findings, many, open } from './support.ts';

async function project(opener, name, text = undefined) {
  const db = await open({ open: opener });
  const path = join(db.dir, name);
  if (text !== undefined) writeFileSync(path, text);
  return { ...db, path, read: () => readFileSync(path, 'utf8') };
}

describe('Firestore', () => {
  const other = {
    collectionGroup: 'posts',
    queryScope: 'COLLECTION',
    fields: [{ fieldPath: 'a', order: 'ASCENDING' }],
  };
  const FILE = `{\n  // Ours.\n  "indexes": [${JSON.stringify(other)}],\n  "fieldOverrides": []\n}\n`;
  const byHand = (ttl = true) => ({ fieldOverrides: [{ collectionGroup: 'sessions', fieldPath: 'expireAt', ttl }] });
  const native = (more = {}) => ({ sessions: { expireAt: 'expireAt', native: true, ...more } });
  async function firestore(text = undefined, live = {}) {
    const db = await project(() => openFirestoreFixture(), 'firestore.indexes.json', text);
    db.database.indexes = live;
    await db.put('sessions', { a: { expireAt: ahead(DAY) } });
    return { ...db, deploy: () => Object.assign(db.database, { indexes: parse(db.read()) }) };
  }

  it('case 6: a TTL that was set by hand is reported, and merged in', async () => {
    const db = await firestore(FILE, byHand());
    const shelf = db.shelf();
    expect(await findings(shelf)).toMatchObject([
      { code: 'ttl-not-in-file', message: expect.stringContaining('forced deploy') },
    ]);
    expect(await shelf.apply()).toMatchObject({ ok: true, applied: [{ kind: 'file' }] });
    expect(db.read()).toContain(FILE.slice(0, FILE.indexOf('"fieldOverrides"')));
    expect(parse(db.read()).fieldOverrides).toMatchObject([{ ...byHand().fieldOverrides[0], indexes: { length: 3 } }]);
    expect(await findings(shelf)).toEqual([]);
    expect((await shelf.apply()).applied).toEqual([]);
  });

  it('turns a TTL on and off through the file, and is in drift until each deploy', async () => {
    const db = await firestore();
    const on = db.shelf(native());
    expect(await on.apply()).toMatchObject({ ok: true, problems: [{ code: 'drift' }], deploy: { length: 1 } });
    expect(await on.plan()).toMatchObject({ ok: false, changes: [] });
    db.deploy();
    expect(await on.plan()).toMatchObject({ ok: true });

    const off = db.shelf(native({ native: false }));
    await off.apply();
    expect(parse(db.read()).fieldOverrides).toMatchObject([{ ttl: false }]);
    expect((await off.sweep()).policies[0].error.message).toContain('still deletes');
    db.deploy();
    expect(await off.apply()).toMatchObject({ ok: true, applied: [], problems: [] });
  });

  it('writes no TTL for a held policy, or one that would reach other collections', async () => {
    const db = await firestore();
    await db.put(
      'sessions',
      many(101, () => ({ expireAt: ago(DAY) })),
    );
    await db.shelf(native()).apply();
    await db.put('users/u/sessions', { b: { expireAt: ago(DAY) } });
    const { problems } = await db.shelf(native()).apply({ approve: true });
    expect(problems).toMatchObject([{ code: 'native-refused', message: expect.stringContaining('users/u/sessions') }]);
    expect(existsSync(db.path)).toBe(false);
  });

  it('adds the indexes that make a policy work, to the file that firebase.json names', async () => {
    const db = await firestore();
    mkdirSync(join(db.dir, 'functions'));
    writeFileSync(
      join(db.dir, 'firebase.json'),
      '{ "firestore": [{ "database": "(default)", "indexes": "mine.json" }] }',
    );
    writeFileSync(join(db.dir, 'mine.json'), FILE);
    const policies = {
      a: { collection: '**/sessions', expireAt: 'expireAt' },
      logs: { expireAt: 'at', where: { level: 'debug' } },
    };
    const shelf = db.shelf(policies, { baseDir: join(db.dir, 'functions') });
    expect(await findings(shelf, 'missing-index')).toHaveLength(2);
    await shelf.apply();
    db.database.indexes = parse(readFileSync(join(db.dir, 'mine.json'), 'utf8'));
    expect(db.database.indexes.indexes[0]).toEqual(other);
    expect(await shelf.sweep()).toMatchObject({ ok: true });
    expect(await shelf.plan()).toMatchObject({ ok: true });
  });

  it('reports a TTL that is broken, behind, or bypasses a cascade', async () => {
    const db = await firestore(undefined, byHand('NEEDS_REPAIR'));
    await db.put('sessions', { old: { expireAt: ago(9 * DAY) } });
    expect((await findings(db.shelf())).map(({ code }) => code).sort()).toEqual(['broken-ttl', 'ttl-behind']);
    expect(
      await findings(db.shelf(native({ native: false, cascade: 'subcollections' })), 'native-bypass'),
    ).toHaveLength(1);
  });

  it('checks the values of a TTL field that has no index, in subcollections too', async () => {
    const db = await firestore(undefined, {
      fieldOverrides: [{ collectionGroup: 'tokens', fieldPath: 'expireAt', ttl: true, indexes: [] }],
    });
    await db.put('users', { u: { name: 'u' } });
    await db.put('users/u/tokens', { a: { expireAt: ahead(DAY) } });
    expect(await findings(db.shelf())).toEqual([]);
    await db.put('users/u/tokens', { b: { expireAt: Date.now() } });
    expect(await findings(db.shelf())).toMatchObject([
      { code: 'wrong-type', collection: '**/tokens', ids: ['users/u/tokens/b'] },
    ]);
  });

  it('sweeps and merges without the right to list TTL policies, and says what it could not check', async () => {
    const db = await firestore();
    db.database.fail('ListFields', 'PERMISSION_DENIED', { times: 100 });
    const shelf = db.shelf(native());
    expect(await shelf.sweep()).toMatchObject({ ok: true });
    expect(await findings(shelf)).toMatchObject([
      { code: 'not-checked', fix: expect.stringContaining('datastore.indexes.list') },
    ]);
    expect(await shelf.apply()).toMatchObject({ ok: true, applied: [{ kind: 'file' }] });
  });

  it('case 13: the cascade takes one message, and doctor lists the other as an orphan', async () => {
    const db = await firestore();
    await db.put('rooms', { a: { expireAt: ago(DAY) }, c: { expireAt: ahead(DAY) } });
    for (const room of ['a', 'c']) await db.put(`rooms/${room}/messages`, { 1: { text: 'x' } });
    const shelf = db.shelf({ rooms: { expireAt: 'expireAt', cascade: 'subcollections' } });
    expect(await findings(shelf, 'orphans')).toEqual([]);
    await db.put('rooms/b/messages', { 2: { text: 'x' } });
    expect(await findings(db.shelf(), 'orphans')).toMatchObject([{ severity: 'info', ids: ['rooms/b'] }]);
    await shelf.sweep();
    expect(await db.all('rooms/a/messages')).toEqual({});
    expect(await findings(shelf)).toMatchObject([
      { code: 'orphans', ids: ['rooms/b'], message: expect.stringContaining('rooms/b/messages/2') },
    ]);
  });
});

describe('Realtime Database rules', () => {
  const RULES = `\uFEFF{\r
\t"rules": {\r
\t\t// Signed-in users only.\r
\t\t".read": "auth != null &&\r
\t\t          auth.uid != 'http://x'",\r
\t\t"messages": {\r
\t\t\t"$roomId": { ".indexOn": "author" }\r
\t\t},\r
\t\t"codes": {\r
\t\t\t".write": false // Server only.\r
\t\t}\r
\t}\r
}\r
`;
  const policies = {
    codes: { expireAt: 'meta.at' },
    messages: { collection: 'messages/$room', since: 'sentAt', keep: '1d' },
  };

  it('get .indexOn, and keep every other byte', async () => {
    const db = await project(openOnTestServer, 'real.json', RULES);
    chmodSync(db.path, 0o600);
    symlinkSync(db.path, join(db.dir, 'database.rules.json'));
    const shelf = db.shelf(policies);
    expect(await findings(shelf, 'missing-index')).toHaveLength(2);
    expect(await shelf.apply()).toMatchObject({ ok: true, deploy: ['firebase deploy --only database'] });
    expect(db.read()).toBe(
      RULES.replace('"author"', '["author", "sentAt"]').replace(
        'false // Server only.',
        'false, // Server only.\r\n\t\t\t".indexOn": ["meta/at"]',
      ),
    );
    expect(lstatSync(join(db.dir, 'database.rules.json')).isSymbolicLink()).toBe(true);
    expect(statSync(db.path).mode & 0o777).toBe(0o600);
    expect((await shelf.apply()).applied).toEqual([]);
  });

  it('get no key that would take a path out from under a wildcard', async () => {
    const db = await project(openOnTestServer, 'database.rules.json', '{ "rules": { "$any": { ".read": true } } }');
    await db.shelf({ codes: policies.codes }).apply();
    expect(parse(db.read())).toEqual({ rules: { $any: { '.read': true, '.indexOn': ['meta/at'] } } });
  });

  it('are not made where there are none, nor changed if they do not parse', async () => {
    const db = await project(openOnTestServer, 'database.rules.json');
    expect((await db.shelf(policies).apply()).problems).toMatchObject([
      { code: 'missing-index' },
      { code: 'missing-index' },
    ]);
    expect(existsSync(db.path)).toBe(false);
    writeFileSync(db.path, '{\n"rules": { oops } }');
    await expect(db.shelf(policies).apply()).rejects.toThrow('line 2');
    expect(db.read()).toBe('{\n"rules": { oops } }');
  });

  it('doctor finds past deadlines one level down', async () => {
    const db = await project(openOnTestServer, 'none');
    await db.put(
      'codes/user1',
      many(3, () => ({ expiresAt: Number(ago(DAY)) })),
    );
    expect(await findings(db.shelf())).toMatchObject([{ code: 'no-rule', collection: 'codes/$id' }]);
  });
});

it('an edit of a JSON file adds one value and keeps each comment, in any layout', () => {
  const gap = fc.constantFrom('', ' ', '\n', '\r\n\t', ' // c, "x"\n', ' /* , */ ');
  const property = fc.property(
    fc.array(gap, { minLength: 8, maxLength: 8 }),
    fc.constantFrom('', '1', '1,'),
    fc.string(),
    (g, items, value) => {
      const text = `${g[0]}{${g[1]}"list":${g[2]}[${g[3]}${items}${g[4]}]${g[5]},"o":{${g[6]}}${g[7]}}`;
      const file = new JsonFile('f', text);
      file.append(['list'], value);
      file.set(['o', 'a', 'b'], { value });
      expect(file.value).toEqual({ list: [...(items ? [1] : []), value], o: { a: { b: { value } } } });
      for (const comment of ['// c, "x"', '/* , */'])
        expect(file.text.split(comment).length).toBe(text.split(comment).length);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 500 });
});
