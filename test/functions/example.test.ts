import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { startNode, tempDir } from '../support/command.ts';
import { openFirestoreFixture } from '../support/firestore-harness.ts';
import { openOnTestServer } from '../support/rtdb-harness.ts';
import { arena, DAY } from '../support/shelves.ts';

const readJson = (file) => JSON.parse(readFileSync(join('examples/firebase', file), 'utf8'));

/** Calls each function over HTTP, as Cloud Scheduler does, and then names the drivers that were loaded. */
const SCHEDULER = `
  import { createRequire } from 'node:module';
  import * as functions from './index.js';
  for (const [name, handler] of Object.entries(functions)) {
    const status = (code) => ({ send: () => console.log(JSON.stringify({ name, code })) });
    await handler({ header: () => undefined, headers: {} }, { status });
  }
  const loaded = Object.keys(createRequire(import.meta.url).cache);
  console.log(JSON.stringify({ drivers: loaded.filter((path) => /node_modules.(better-sqlite3|mongodb|bson)/.test(path)) }));
  process.exit();
`;

test('the example project cleans both databases with its own indexes, and loads no other driver', async () => {
  const { functions, firestore, database } = readJson('firebase.json');
  const cwd = tempDir();
  cpSync(join('examples/firebase', functions.source), cwd, { recursive: true });
  mkdirSync(join(cwd, 'node_modules'));
  for (const name of Object.keys(readJson('functions/package.json').dependencies)) {
    symlinkSync(resolve(name === 'shelflife' ? '.' : `node_modules/${name}`), join(cwd, 'node_modules', name));
  }

  const documents = await arena({ open: openFirestoreFixture });
  const { at } = documents;
  documents.database.indexes = readJson(firestore.indexes);
  await documents.put('codes', { old: { expiresAt: at(-DAY) }, live: { expiresAt: at(DAY) } });
  await documents.put('rooms/a/messages', {
    old: { sentAt: at(-31 * DAY) },
    pinned: { sentAt: at(-31 * DAY), pinned: true },
    live: { sentAt: at(-29 * DAY) },
  });
  await documents.put('logs', {
    old: { createdAt: at(-8 * DAY), level: 'debug' },
    error: { createdAt: at(-8 * DAY), level: 'error' },
  });
  const tree = await arena({ open: openOnTestServer });
  const invites = { old: { expiresAt: tree.at(-DAY) }, live: { expiresAt: tree.at(DAY) } };
  await tree.seed('invites', invites, readJson(database.rules).rules.invites['.indexOn']);

  const FIREBASE_CONFIG = JSON.stringify({ projectId: documents.projectId, databaseURL: tree.url });
  const env = { ...documents.env, ...tree.env, FIREBASE_CONFIG };
  const { stdout, stderr } = await startNode(['--input-type=module', '--eval', SCHEDULER], { cwd, env }).exited;

  expect(stderr).toBe('');
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ severity }) => !severity)).toEqual([
    { name: 'cleanDatabase', code: 200 },
    { name: 'cleanFirestore', code: 200 },
    { drivers: [] },
  ]);
  expect(lines).toContainEqual(expect.objectContaining({ severity: 'INFO', message: 'codes: Removed 1 record.' }));
  expect(await Promise.all([...['codes', 'rooms/a/messages', 'logs'].map(documents.ids), tree.ids('invites')])).toEqual(
    [['live'], ['live', 'pinned'], ['error'], ['live']],
  );
});
