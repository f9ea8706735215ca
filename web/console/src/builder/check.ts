// The daemon's verdict on the draft, asked for shortly after each change.
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { Problem } from 'convene';
import { useEffect, useMemo, useState } from 'react';
import { useClient } from '../session';
import { fromPointer } from '../yaml/path';
import { EMPTY } from './draft';
import { blockAt, type Block } from './graph';

const SETTLE_MS = 200;
const NO_PROBLEMS: Problem[] = [];

/** "must not be empty" needs its key where it stands away from the line. */
function withSubject(problem: Problem): Problem {
  const key = fromPointer(problem.path).findLast((one) => isNaN(Number(one)));
  return key && problem.message.startsWith('must ') ? { ...problem, message: `${key} ${problem.message}` } : problem;
}

/** A blank pattern isn't valid, but nobody should be greeted with an error. */
export function useCheck(text: string, blocks: Map<string, Block>) {
  const client = useClient();
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const {
    data: problems = NO_PROBLEMS,
    error,
    isFetching,
  } = useQuery({
    queryKey: ['check', settled],
    queryFn: async ({ signal }) =>
      settled === EMPTY ? NO_PROBLEMS : (await client.checkPattern(settled, { signal })).map(withSubject),
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  const byBlock = useMemo(() => {
    const messages = new Map<string, string>();
    for (const { path, message } of problems) {
      const id = blockAt(blocks, path)?.id ?? '#';
      messages.set(id, messages.has(id) ? `${messages.get(id)}\n${message}` : message);
    }
    return messages;
  }, [problems, blocks]);
  return { problems, byBlock, error, isBlank: text === EMPTY, isChecking: isFetching || settled !== text };
}
