import type { Document } from 'mongodb';
import type { Connection } from 'mongoose';
import type { Core } from '../../engine/core.ts';
import { sourcesOf } from '../../stores/mongodb/guard/pipeline.ts';
import { refusal } from '../../stores/mongodb/guard/refusal.ts';
import { checkViews } from '../../stores/mongodb/guard/views.ts';
import type { AnyModel } from './schema-policies.ts';

/** What has a policy on one connection, at the moment of asking. */
export interface Coverage {
  hasCollection(name: string): boolean;
  hasModel(model: AnyModel): boolean;
  /** Call only once it is connected. */
  cores(): Iterable<Core>;
}

function watchAggregate(connection: Connection, coverage: Coverage, query: Document): void {
  const { exec, cursor } = query;
  // Stages can be added until the pipeline is sent.
  const checkedSources = (): string[] => {
    const sources = sourcesOf(connection.name, query.pipeline());
    if (sources.some(coverage.hasCollection)) throw refusal('connection.aggregate()');
    return sources;
  };
  const refuseViews = async (sources: readonly string[]): Promise<void> => {
    const { db }: Document = connection.db ? connection : await connection.asPromise();
    if (!db) return;
    for (const core of coverage.cores()) {
      await Promise.all(sources.map((name) => checkViews({ handle: db.collection(name), core })));
    }
  };
  query.exec = async (...args: unknown[]) => {
    await refuseViews(checkedSources());
    return exec.apply(query, args);
  };
  query.cursor = (...args: unknown[]) => {
    const sources = checkedSources();
    const stream = cursor.apply(query, args);
    // Every way to read Mongoose's cursor goes through `next` of the driver's.
    const next = stream.cursor.next.bind(stream.cursor);
    let checked: Promise<void> | undefined;
    stream.cursor.next = () => {
      checked ??= refuseViews(sources);
      return checked.then(next);
    };
    return stream;
  };
}

/** A connection's own `aggregate` and `bulkWrite` go past its collections, so they are refused where those are guarded. */
export function guardConnection(connection: Connection, coverage: Coverage): void {
  const inner: Document = connection;
  const { aggregate, bulkWrite } = inner;
  inner.aggregate = (...args: unknown[]) => {
    const query = aggregate.apply(connection, args);
    watchAggregate(connection, coverage, query);
    return query;
  };
  inner.bulkWrite = async (operations: Document[], options?: Document) => {
    const models = operations.map(({ model }) => (typeof model === 'string' ? connection.models[model] : model));
    if (models.some((model) => model && coverage.hasModel(model))) throw refusal('connection.bulkWrite()');
    return bulkWrite.call(connection, operations, options);
  };
}
