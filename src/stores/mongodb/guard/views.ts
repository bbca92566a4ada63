// The server runs a view's pipeline on the stored documents, and a filter on its results cannot tell which were expired.
import type { Db } from 'mongodb';
import type { Core } from '../../../engine/core.ts';
import { MINUTE } from '../../../policy/duration.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { sourcesOf } from './pipeline.ts';
import type { Scope } from './scope.ts';

type Reader = Pick<Scope, 'handle' | 'core'>;

interface Known {
  /** All that a view reads, at any depth. A collection reads nothing. */
  readonly sources: readonly string[];
  asked: number;
}

const knownIn = new WeakMap<Core, Map<string, Known>>();

/** Undefined if nothing has that name. The first question needs no permission, and settles it for a collection. */
async function readSources(db: Db, name: string): Promise<string[] | undefined> {
  const plain = { raw: false, authorizedCollections: true };
  const [kind] = await db.listCollections({ name }, { ...plain, nameOnly: true }).toArray();
  if (kind?.type !== 'view') return kind && [];
  const [view] = await db.listCollections({ name }, { ...plain, nameOnly: false }).toArray();
  if (!view?.options) return undefined;
  const direct = [view.options.viewOn, ...sourcesOf(db.databaseName, view.options.pipeline)];
  const deeper = await Promise.all(direct.map((source) => readSources(db, source)));
  return [...direct, ...deeper.flatMap((sources) => sources ?? [])];
}

async function learn({ handle, core }: Reader, name: string): Promise<readonly string[]> {
  const sources = await readSources(handle.db, name);
  const known = knownIn.get(core) ?? new Map<string, Known>();
  if (sources) knownIn.set(core, known.set(name, { sources, asked: performance.now() }));
  return sources ?? [];
}

const hasPolicy = ({ core }: Reader, name: string): boolean => core.covering(name).length > 0;

/** By what was last seen, which is renewed in the background. */
function isKnownSafe(scope: Reader, name: string): boolean {
  if (hasPolicy(scope, name)) return true;
  const known = knownIn.get(scope.core)?.get(name);
  if (!known || known.sources.some((source) => hasPolicy(scope, source))) return false;
  if (performance.now() - known.asked > MINUTE) {
    known.asked = performance.now();
    learn(scope, name).catch(() => undefined);
  }
  return true;
}

async function refuseIfView(scope: Reader, name: string): Promise<void> {
  const source = (await learn(scope, name)).find((one) => hasPolicy(scope, one));
  if (source === undefined) return;
  throw new ShelflifeError(
    'UNSUPPORTED',
    `The view "${name}" cannot be read through a guard: it would show the expired records of "${source}".`,
    { hint: "Run the view's pipeline with aggregate() on the guarded collection, or read the unguarded view." },
  );
}

/** Rejects if the guarded name, or one in the pipeline, is a view on a collection that has a policy. */
export function checkViews(scope: Reader, pipeline?: unknown): Promise<unknown> | undefined {
  const { handle, core } = scope;
  if (!pipeline && hasPolicy(scope, handle.collectionName)) return undefined;
  if (core.policies().length === 0) return undefined;
  const names = new Set([handle.collectionName, ...sourcesOf(handle.dbName, pipeline)]);
  const doubtful = [...names].filter((name) => !isKnownSafe(scope, name));
  return doubtful.length === 0 ? undefined : Promise.all(doubtful.map((name) => refuseIfView(scope, name)));
}
