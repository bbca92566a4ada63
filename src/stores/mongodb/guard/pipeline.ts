import type { Document } from 'mongodb';
import { expiredFilters, without } from './hiding.ts';
import { refusal } from './refusal.ts';
import type { Scope } from './scope.ts';
import { fieldsOf } from './written-document.ts';

/** These stages start a pipeline with something other than the collection's records. */
const NOT_RECORDS = new Set(['$documents', '$collStats', '$indexStats', '$planCacheStats', '$listSearchIndexes']);
/** These must come first and take no filter of ours, so the guard's stage follows them. */
const SEARCHES = new Set(['$search', '$vectorSearch']);

const entryOf = (stage: unknown): [name: string, spec: Document] =>
  Object.entries(fieldsOf(stage) ?? {})[0] ?? ['', {}];

const mapValues = (group: unknown, map: (value: unknown) => unknown): Document =>
  Object.fromEntries(Object.entries(fieldsOf(group) ?? {}).map(([key, value]) => [key, map(value)]));

/** Rewrites pipelines so that no stage sees an expired record. */
export class PipelineGuard {
  readonly #database: string;
  readonly #expiredIn: (collection: string) => Document[];

  constructor(database: string, expiredIn: (collection: string) => Document[]) {
    this.#database = database;
    this.#expiredIn = expiredIn;
  }

  static at(scope: Scope, now: number): PipelineGuard {
    return new PipelineGuard(scope.handle.dbName, (name) => expiredFilters(scope, scope.core.covering(name), now));
  }

  /** A pipeline that reads `source`: a collection's name, `{ db, coll }` or nothing. */
  reading(source: unknown, pipeline: unknown): unknown {
    if (!Array.isArray(pipeline)) return pipeline;
    const stages = pipeline.map((stage) => this.#stage(stage));
    const expired = this.#expired(source);
    const [name, spec] = entryOf(stages[0]);
    const rest = stages.slice(1);
    if (name === '$rankFusion' || name === '$scoreFusion') {
      const pipelines = mapValues(spec.input?.pipelines, (inner) => this.reading(source, inner));
      return [{ [name]: { ...spec, input: { ...spec.input, pipelines } } }, ...rest];
    }
    if (expired.length === 0 || NOT_RECORDS.has(name)) return stages;
    if (name === '$match') return [{ $match: without(spec, expired) }, ...rest];
    if (name === '$geoNear') {
      const options = fieldsOf(spec);
      return [{ $geoNear: { ...options, query: without(options?.query ?? {}, expired) } }, ...rest];
    }
    if (name === '$changeStream') throw refusal('$changeStream');
    if (name === '$searchMeta' || (name === '$search' && (spec.count || spec.facet))) throw refusal('$searchMeta');
    if (SEARCHES.has(name) && spec.returnStoredSource) throw refusal('returnStoredSource');
    const live = { $match: without({}, expired) };
    return SEARCHES.has(name) ? [stages[0], live, ...rest] : [live, ...stages];
  }

  /** Refuses to write a pipeline's results into a collection that has a policy. */
  checkTarget(target: unknown): void {
    if (this.#expired(target).length > 0) throw refusal('$out and $merge');
  }

  #expired(source: unknown): Document[] {
    const { db = this.#database, coll } = fieldsOf(source) ?? { coll: source };
    return db === this.#database && typeof coll === 'string' ? this.#expiredIn(coll) : [];
  }

  #stage(stage: unknown): unknown {
    const [name, given] = entryOf(stage);
    const spec = fieldsOf(given) ?? { coll: given };
    const replace = (changed: Document): Document => ({ ...fieldsOf(stage), [name]: { ...spec, ...changed } });
    switch (name) {
      case '$lookup':
      case '$unionWith': {
        const from = spec.from ?? spec.coll;
        const source = spec.db ? { db: spec.db, coll: from } : from;
        if (!spec.pipeline && this.#expired(source).length === 0) return stage;
        return replace({ pipeline: this.reading(source, spec.pipeline ?? []) });
      }
      case '$graphLookup': {
        const expired = this.#expired(spec.from);
        if (expired.length === 0) return stage;
        return replace({ restrictSearchWithMatch: without(spec.restrictSearchWithMatch ?? {}, expired) });
      }
      case '$facet':
        return fieldsOf(given) ? replace(mapValues(given, (inner) => this.reading(undefined, inner))) : stage;
      case '$out':
      case '$merge':
        this.checkTarget(spec.into ?? given);
        return stage;
      default:
        return stage;
    }
  }
}

/** The collections of the database that a pipeline's stages name, at any depth. */
export function sourcesOf(database: string, pipeline: unknown): string[] {
  const names: string[] = [];
  new PipelineGuard(database, (name) => {
    names.push(name);
    return [];
  }).reading(undefined, pipeline);
  return names;
}
