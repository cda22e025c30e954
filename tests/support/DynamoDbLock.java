import com.amazonaws.services.dynamodbv2.AcquireLockOptions;
import com.amazonaws.services.dynamodbv2.AmazonDynamoDBLockClient;
import com.amazonaws.services.dynamodbv2.AmazonDynamoDBLockClientOptions;
import com.amazonaws.services.dynamodbv2.LockItem;
import java.net.URI;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;

/** AWS's lock client. It takes the key on each line of its input, and releases it at the next. */
public class DynamoDbLock {
  public static void main(String[] arguments) throws Exception {
    var keys = StaticCredentialsProvider.create(AwsBasicCredentials.create("java", "not-real"));
    var service =
        DynamoDbClient.builder()
            .endpointOverride(URI.create(arguments[0]))
            .region(Region.EU_WEST_1)
            .credentialsProvider(keys)
            .build();
    var options =
        AmazonDynamoDBLockClientOptions.builder(service, arguments[1])
            .withOwnerName("java")
            .withTimeUnit(TimeUnit.SECONDS)
            .withLeaseDuration(60L)
            .withHeartbeatPeriod(20L)
            .build();
    var client = new AmazonDynamoDBLockClient(options);
    for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
      LockItem lock = client.acquireLock(AcquireLockOptions.builder(lines.nextLine()).build());
      System.out.println("locked");
      lines.nextLine();
      System.out.println(client.releaseLock(lock) ? "released" : "lost");
    }
    System.exit(0);
  }
}
