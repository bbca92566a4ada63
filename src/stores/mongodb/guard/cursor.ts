import type { Document } from 'mongodb';
import { ShelflifeError } from '../../../policy/error.ts';
import type { Run } from './cursor-batch.ts';
import { iterationMethods, type Reading } from './cursor-iteration.ts';
import { type Sight, sightAfter, sightThrough } from './cursor-projection.ts';
import { hide, nowIn } from './hiding.ts';
import { HARMLESS_ON_CURSOR, override } from './method-lists.ts';
import { PipelineGuard } from './pipeline.ts';
import { refusal } from './refusal.ts';
import { policiesOf, type Scope } from './scope.ts';
import { checkViews } from './views.ts';

/** The methods that send a cursor's query. Each builds its command before it first waits. */
const SENDERS = ['_initialize', 'explain', 'count'];

/** Where a kind of cursor keeps its query, and what is sent in its place. */
interface Kind {
  readonly key: string;
  rewrite(scope: Scope, cursor: Document, now: number): unknown;
  /** How to learn `fields` of the record behind each result, if it can be done. */
  sight(cursor: Document, fields: readonly string[]): Sight | undefined;
}

export const FIND: Kind = {
  key: 'cursorFilter',
  rewrite(scope, { cursorFilter, cursorOptions }, now) {
    if (cursorOptions.tailable && policiesOf(scope).length > 0) throw refusal('A tailable cursor');
    return hide(scope, cursorFilter ?? {}, now);
  },
  sight: ({ findOptions: { explain, returnKey, projection } }, fields) =>
    explain || returnKey ? undefined : sightThrough(projection, fields),
};

export const AGGREGATE: Kind = {
  key: 'pipeline',
  rewrite(scope, { pipeline, aggregateOptions }, now) {
    const guard = PipelineGuard.at(scope, now);
    guard.checkTarget(aggregateOptions.out);
    return guard.reading(scope.handle.collectionName, pipeline);
  },
  sight: ({ pipeline, aggregateOptions }, fields) =>
    aggregateOptions.explain ? undefined : sightAfter(pipeline, fields),
};

function runOf(scope: Scope, kind: Kind, cursor: Document, started: number): Run | undefined {
  const policies = policiesOf(scope);
  if (policies.length === 0 || cursor.cursorOptions.raw) return undefined;
  const sight = kind.sight(cursor, ['_id', ...policies.map(({ field }) => field)]);
  return sight && { scope, policies, started, sight };
}

/**
 * The cursor keeps the user's own query, which can be changed, cloned and rewound as ever. The guarded query takes
 * its place only for the instant in which a command is built, with the time and the policies of that instant.
 */
export function guardCursor<T extends Document>(scope: Scope, kind: Kind, cursor: T): T {
  const inner: Document = cursor;
  if (!(kind.key in inner && '_initialize' in inner && 'documents' in inner)) {
    throw new ShelflifeError(
      'UNSUPPORTED',
      'shelflife cannot guard the cursors of this version of the MongoDB driver.',
      {
        hint: 'Use version 6.20 or later of the driver, and update shelflife.',
      },
    );
  }
  const { clone } = inner;
  const reading: Reading = { atOnce: false };
  const methods = iterationMethods(scope, inner, reading);
  methods.clone = () => guardCursor(scope, kind, clone.call(cursor));
  for (const name of SENDERS) {
    const send = inner[name];
    if (!send) continue;
    methods[name] = async (...args: unknown[]) => {
      const checking = checkViews(scope, inner.pipeline);
      if (checking) await checking;
      const now = await nowIn(scope);
      const own = { [kind.key]: inner[kind.key] };
      const query = kind.rewrite(scope, inner, now);
      if (name === '_initialize') {
        reading.run = reading.atOnce ? undefined : runOf(scope, kind, inner, now);
        const projection = reading.run?.sight.projection;
        if (projection) {
          own.findOptions = inner.findOptions;
          inner.findOptions = { ...own.findOptions, projection };
        }
      }
      inner[kind.key] = query;
      try {
        return send.apply(cursor, args);
      } finally {
        Object.assign(inner, own);
      }
    };
  }
  return override(cursor, methods, HARMLESS_ON_CURSOR);
}
