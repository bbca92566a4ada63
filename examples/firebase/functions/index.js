import { initializeApp } from 'firebase-admin/app';
import { getDatabase } from 'firebase-admin/database';
import { scheduledSweep } from 'shelflife/functions';
import { rtdb } from 'shelflife/rtdb';

initializeApp();

export const cleanFirestore = scheduledSweep({
  schedule: 'every 60 minutes',
  timeoutSeconds: 300,
  memory: '512MiB',
  policies: {
    // Each code holds its own deadline.
    codes: { expireAt: 'expiresAt' },
    // The messages of every room are kept for 30 days, unless they are pinned.
    messages: { collection: '**/messages', since: 'sentAt', keep: '30d', where: { pinned: { $ne: true } } },
    // Debug logs go after a week, and the others stay.
    debugLogs: { collection: 'logs', since: 'createdAt', keep: '7d', where: { level: 'debug' } },
  },
});

export const cleanDatabase = scheduledSweep({
  schedule: 'every 15 minutes',
  store: () => rtdb(getDatabase()),
  policies: {
    invites: { expireAt: 'expiresAt' },
  },
});
