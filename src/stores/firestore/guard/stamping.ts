import { ShelflifeError } from '../../../policy/error.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { checkWrittenTime, stampFor } from '../../../policy/stamp.ts';
import type { Document, Write } from '../firestore-wire.ts';
import type { Coverage } from './coverage.ts';
import { fieldAt, isWithin, joinMasks, parseFieldPath, withField } from './wire-fields.ts';

export type Update = Write & { readonly update: Document };

/** Refuses a write that would put something other than a time in the policy's field. Says whether it gives one. */
function givesTime(coverage: Coverage, policy: FieldPolicy, write: Update): boolean {
  const path = policy.field.split('.');
  const { value } = coverage.judge(policy, write.update.fields);
  checkWrittenTime(policy, value);

  const transform = write.updateTransforms?.find(({ fieldPath }) => isWithin(parseFieldPath(fieldPath), path));
  if (!transform) return value !== undefined;
  const isOnField = parseFieldPath(transform.fieldPath).length === path.length;
  if (isOnField && transform.setToServerValue) checkWrittenTime(policy, new Date());
  else if (!(isOnField && transform.increment && ['millis', 'seconds'].includes(policy.format))) {
    checkWrittenTime(policy, {});
  }
  return true;
}

function stamped(coverage: Coverage, policy: FieldPolicy, write: Update, isFresh: boolean, now: number): Update {
  if (givesTime(coverage, policy, write)) return write;
  const path = policy.field.split('.');
  const { fields } = write.update;
  const mask = write.updateMask && (write.updateMask.fieldPaths ?? []);
  const covering = mask?.map(parseFieldPath).find((outer) => isWithin(path, outer));
  // Deleting the field is meant. Replacing the map around it drops the deadline by the way, and gets a new one.
  if (covering?.length === path.length) return write;
  if (mask && !isFresh && !(covering && policy.where.length === 0)) return write;

  const time = stampFor(policy, now);
  if (time === undefined || coverage.judge(policy, fields).excluded) return write;
  const around = path.slice(1).map((_, at) => fieldAt(fields, path.slice(0, at + 1)));
  if (around.some((value) => value && !value.mapValue)) {
    throw new ShelflifeError('USAGE', `"${policy.field}" cannot be stamped: what should hold it is not a map.`, {
      hint: `Write "${path[0]}" as a map, or change the policy "${policy.name}".`,
    });
  }
  const value = coverage.instance._serializer.encodeValue(time);
  return {
    ...write,
    update: { ...write.update, fields: withField(fields, path, value) },
    ...(mask && { updateMask: { fieldPaths: joinMasks(mask, [path]) } }),
  };
}

/** Checks a write's times, and gives it those that it lacks. `isFresh`: there is no document for it to merge into. */
export function stamp(coverage: Coverage, write: Update, isFresh: boolean, now: number): Update {
  const policies = coverage.ofDocument(write.update.name);
  return policies.reduce((written, policy) => stamped(coverage, policy, written, isFresh, now), write);
}
