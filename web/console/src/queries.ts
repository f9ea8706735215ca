// The daemon's lists that more than one page shows.
import { useQuery } from '@tanstack/react-query';
import { useClient } from './session';

export const POLL_MS = 1500;

/** Every page polls the inbox for its badge, so only its oldest part is fetched. */
const INBOX_SIZE = 200;

export const inboxCount = ({ length }: unknown[]) => (length < INBOX_SIZE ? `${length}` : `${INBOX_SIZE}+`);

export function useEscalations() {
  const client = useClient();
  return useQuery({
    queryKey: ['escalations'],
    queryFn: ({ signal }) => client.listEscalations({ limit: INBOX_SIZE, signal }),
    refetchInterval: POLL_MS,
  });
}

/** The open escalations of one run, which may lie beyond the inbox's oldest part. */
export function useEscalationsOf(runId: string | undefined) {
  const client = useClient();
  return useQuery({
    queryKey: ['escalations', runId ?? null],
    queryFn: async ({ signal }) => (runId && (await client.getRun(runId, { signal })).escalations) || [],
    enabled: runId !== undefined,
    refetchInterval: POLL_MS,
  });
}

export function usePatterns() {
  const client = useClient();
  return useQuery({
    queryKey: ['patterns'],
    queryFn: ({ signal }) => client.listPatterns({ signal }),
    refetchInterval: 3 * POLL_MS,
  });
}

export function useAgents(refetchInterval: number | false = POLL_MS) {
  const client = useClient();
  return useQuery({ queryKey: ['agents'], queryFn: ({ signal }) => client.listAgents({ signal }), refetchInterval });
}
