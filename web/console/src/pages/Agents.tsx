// Each agent's health, load, latency and accuracy.
import type { Agent } from 'convene';
import { Bot } from 'lucide-react';
import { useAgents } from '../queries';
import { useTitle } from '../route';
import { count, duration, NONE, percent, plural } from '../ui/format';
import { Empty, Meter, Paged, Pending } from '../ui/parts';

function Accuracy({ records }: { records: Agent['accuracy'] }) {
  const judged = records.reduce((sum, record) => sum + record.judged, 0);
  if (!judged) return <span className="muted">No feedback</span>;
  return (
    <details>
      <summary>
        <Meter title="Accuracy" value={records.reduce((sum, record) => sum + record.right, 0) / judged} />{' '}
        <span className="muted">of {count(judged)}</span>
      </summary>
      {records.map(({ pattern, step, right, judged }) => (
        <p className="muted" key={`${pattern} ${step}`}>
          {pattern}, {step}: {count(right)} of {count(judged)}
        </p>
      ))}
    </details>
  );
}

function Row({ agent }: { agent: Agent }) {
  const { calls, failures, meanLatencyMs } = agent.stats;
  return (
    <tr>
      <th scope="row">
        {agent.id}
        <p className="muted">
          {[agent.protocol ?? 'http', agent.model, (agent.replicas ?? 1) > 1 && plural(agent.replicas ?? 1, 'replica')]
            .filter(Boolean)
            .join(' · ')}
        </p>
      </th>
      <td>
        <span className={`pill ${agent.healthy ? 'completed' : 'failed'}`}>
          {agent.healthy ? 'healthy' : 'unhealthy'}
        </span>
      </td>
      <td>
        {agent.capabilities.map((name) => (
          <span className="tag" key={name}>
            {name}
          </span>
        ))}
      </td>
      <td className="number">
        {count(agent.inFlight)}
        {!!agent.maxConcurrency && <span className="muted"> of {count(agent.maxConcurrency)}</span>}
      </td>
      <td className="number">{count(calls)}</td>
      <td className="number">{failures ? `${count(failures)} (${percent(failures / calls)})` : NONE}</td>
      <td className="number">{calls ? duration(meanLatencyMs) : NONE}</td>
      <td>
        <Accuracy records={agent.accuracy} />
      </td>
    </tr>
  );
}

export function Agents() {
  useTitle('Agents');
  const { data: agents, error } = useAgents();
  return (
    <div className="page">
      <header>
        <h1>Agents</h1>
        {!!agents?.length && (
          <span className="muted">
            {count(agents.filter(({ healthy }) => healthy).length)} of {count(agents.length)} healthy
          </span>
        )}
      </header>
      {!agents ? (
        <Pending error={error} />
      ) : !agents.length ? (
        <Empty icon={Bot} title="No agents yet">
          <p>
            List them under <code>agents</code> in the config, or let them register with <code>PUT /v1/agents/ID</code>.
          </p>
        </Empty>
      ) : (
        <div className="card">
          <Paged items={agents} size={200}>
            {(shown) => (
              <table>
                <thead>
                  <tr>
                    <th>Agent</th>
                    <th>Health</th>
                    <th>Capabilities</th>
                    {['In flight', 'Calls', 'Failures', 'Mean latency'].map((name) => (
                      <th className="number" key={name}>
                        {name}
                      </th>
                    ))}
                    <th>Accuracy</th>
                  </tr>
                </thead>
                <tbody>
                  {shown.map((agent) => (
                    <Row key={agent.id} agent={agent} />
                  ))}
                </tbody>
              </table>
            )}
          </Paged>
        </div>
      )}
    </div>
  );
}
