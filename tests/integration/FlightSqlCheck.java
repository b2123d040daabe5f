import org.apache.arrow.driver.jdbc.shaded.org.apache.arrow.flight.*;
import org.apache.arrow.driver.jdbc.shaded.org.apache.arrow.flight.sql.FlightSqlClient;
import org.apache.arrow.driver.jdbc.shaded.org.apache.arrow.memory.RootAllocator;

/** Uses Arrow's FlightSqlClient, of which the JDBC driver holds a copy. Its argument is the server's port. */
class FlightSqlCheck {
  public static void main(String[] args) throws Exception {
    Location server = Location.forGrpcInsecure("127.0.0.1", Integer.parseInt(args[0]));
    try (var client = new FlightSqlClient(FlightClient.builder(new RootAllocator(), server).build())) {
      client.executeUpdate("CREATE TABLE t (id INT)");
      if (client.executeUpdate("INSERT INTO t VALUES (1), (2)") != 2) throw new AssertionError("wrong count");
      var dropped = client.beginTransaction();
      client.executeUpdate("DELETE FROM t", dropped);
      client.rollback(dropped);
      var kept = client.beginTransaction();
      client.executeUpdate("DELETE FROM t WHERE id = 1", kept);
      client.commit(kept);
    }
  }
}
