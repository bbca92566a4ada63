import type { Document } from 'mongodb';
import { fieldsOf, hasOperators, seedOf, valuesAt, withValue } from './written-document.ts';

/** Stands for a value that only the server will know. */
export const COMPUTED = Symbol('computed');

/** One thing that an update does to one path. */
export interface Assignment {
  readonly operator: string;
  readonly path: readonly string[];
  /** What the path holds afterwards, if it held nothing before. */
  readonly value: unknown;
  /** The operator's own argument; for the target of a `$rename`, the old name. */
  readonly argument: unknown;
}

const POSITION = /^(\d+|\$|\$\[\w*\])$/;

function outcome(operator: string, argument: unknown): unknown {
  switch (operator) {
    case '$set':
    case '$setOnInsert':
    case '$min':
    case '$max':
    case '$inc':
      return argument;
    case '$push':
    case '$addToSet':
      return fieldsOf(argument)?.$each ?? [argument];
    case '$currentDate':
      return fieldsOf(argument)?.$type === 'timestamp' ? { timestamp: true } : new Date();
    case '$mul':
    case '$bit':
      return 0;
    default:
      return undefined;
  }
}

function evaluate(expression: unknown): unknown {
  if (expression === '$$NOW') return new Date();
  if (typeof expression === 'string') return expression.startsWith('$') ? COMPUTED : expression;
  if (Array.isArray(expression)) return expression.map(evaluate);
  const fields = fieldsOf(expression);
  if (!fields) return expression;
  if (hasOperators(fields)) return '$literal' in fields ? fields.$literal : COMPUTED;
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, evaluate(value)]));
}

function ofStage(stage: unknown): Assignment[] {
  const { $set, $addFields, $unset, $replaceWith, $replaceRoot, $project }: Document = fieldsOf(stage) ?? {};
  const root = $project ? '$$ROOT' : ($replaceWith ?? $replaceRoot?.newRoot);
  if (root) return [{ operator: '$set', path: [], value: evaluate(root), argument: root }];
  if ($unset) return assignmentsOf({ $unset: Object.fromEntries([$unset].flat().map((path) => [path, ''])) });
  return assignmentsOf({ $set: evaluate($set ?? $addFields) });
}

/** What update operators, or the stages of an update pipeline, do. */
export function assignmentsOf(update: unknown): Assignment[] {
  if (Array.isArray(update)) return update.flatMap(ofStage);
  const assignments: Assignment[] = [];
  for (const [operator, paths] of Object.entries(fieldsOf(update) ?? {})) {
    for (const [path, argument] of Object.entries(fieldsOf(paths) ?? {})) {
      assignments.push({ operator, path: path.split('.'), value: outcome(operator, argument), argument });
      if (operator !== '$rename') continue;
      assignments.push({ operator, path: String(argument).split('.'), value: COMPUTED, argument: path });
    }
  }
  return assignments;
}

/** What an assignment puts in a field. The list is empty if it leaves the field alone. */
export function assignedTo({ path, value }: Assignment, field: readonly string[]): unknown[] {
  let matched = 0;
  for (const [index, key] of path.entries()) {
    if (key === field[matched]) matched++;
    else if (matched === field.length) return [POSITION.test(key) ? [value] : withValue({}, path.slice(index), value)];
    else if (index === 0 || !POSITION.test(key)) return [];
  }
  return value === COMPUTED ? [COMPUTED] : valuesAt(value, field.slice(matched));
}

/** The document that an upsert would insert, as far as the client can tell. */
export function upserted(filter: unknown, assignments: readonly Assignment[]): unknown {
  return assignments.reduce<unknown>(
    (document, { path, value }) => (value === COMPUTED ? document : withValue(document, path, value)),
    seedOf(filter),
  );
}
