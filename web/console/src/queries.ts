// The daemon's lists that more than one page shows.
import { useQuery } from '@tanstack/react-query';
import { useClient } from './session';

export const POLL_MS = 1500;

export function useEscalations() {
  const client = useClient();
  return useQuery({
    queryKey: ['escalations'],
    queryFn: ({ signal }) => client.listEscalations({ signal }),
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
