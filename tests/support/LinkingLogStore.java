import io.delta.storage.HDFSLogStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * Commits on a local disk with a hard link, which fails if the name is taken. Delta's own store
 * looks for the file and then renames, and so may replace the commit of another process.
 */
public class LinkingLogStore extends HDFSLogStore {
  public LinkingLogStore(Configuration configuration) {
    super(configuration);
  }

  @Override
  public void write(Path path, Iterator<String> actions, Boolean overwrite, Configuration settings)
      throws IOException {
    if (overwrite) {
      super.write(path, actions, true, settings);
      return;
    }
    List<String> lines = new ArrayList<>();
    actions.forEachRemaining(lines::add);
    var target = Paths.get(path.toUri().getPath());
    var draft = Files.write(target.resolveSibling("." + UUID.randomUUID() + ".tmp"), lines);
    try {
      Files.createLink(target, draft);
    } finally {
      Files.delete(draft);
    }
  }
}
