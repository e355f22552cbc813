package bench;

import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/**
 * Spares Flink its shuffle. Kafka has already put each user in one partition, but by another hash
 * than Flink's, so the user is padded until it falls into a key group of the subtask that read it.
 * The price is that the job cannot be rescaled.
 */
final class KeepLocal extends RichMapFunction<Event, Event> {
    private static final long serialVersionUID = 1;

    private int groups;
    private int subtasks;
    private int self;

    @Override
    public void open(OpenContext context) {
        TaskInfo task = getRuntimeContext().getTaskInfo();
        groups = task.getMaxNumberOfParallelSubtasks();
        subtasks = task.getNumberOfParallelSubtasks();
        self = task.getIndexOfThisSubtask();
    }

    @Override
    public Event map(Event event) {
        while (KeyGroupRangeAssignment.assignKeyToParallelOperator(event.user, groups, subtasks) != self) {
            event.user += '\1';
        }
        return event;
    }
}
