// The messages that were sent on a run's channels, as a chat.
import { duration, plural } from '../ui/format';
import { Card, Fields, Paged } from '../ui/parts';
import type { RunRecord } from './record';

export function Conversation({ record: { messages, start } }: { record: RunRecord }) {
  if (!messages.length) return null;
  return (
    <Card title="Conversation" aside={<span className="muted">{plural(messages.length, 'message')}</span>}>
      <Paged items={messages} size={50}>
        {(shown) => (
          <ol className="body talk-log">
            {shown.map(({ seq, at, channel, party, value }) => (
              <li key={seq} className={party === messages[0]?.party ? '' : 'reply'}>
                <p>
                  <strong>{party}</strong>{' '}
                  <span className="muted">
                    on {channel}, at {duration(at - start)}
                  </span>
                </p>
                <div className="bubble">
                  <Fields value={value} />
                </div>
              </li>
            ))}
          </ol>
        )}
      </Paged>
    </Card>
  );
}
