import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Uses flightd through the Flight SQL JDBC driver. test_jdbc.py runs it, with the server's URL. */
public class JdbcCheck {
  public static void main(String[] args) throws Exception {
    try (Connection c = DriverManager.getConnection(args[0]); Statement s = c.createStatement()) {
      statements(s);
      parameters(c, s);
      encodedColumns(s);
      catalog(c.getMetaData());
      unsigned(c, s);
      uuidAndJson(c, s);
      everyAbility(c.getMetaData());
    }
  }

  static void expect(Object wanted, Object found) {
    if (!wanted.toString().equals(String.valueOf(found))) {
      throw new AssertionError("expected " + wanted + ", found " + found);
    }
  }

  /** Returns the named columns, or all, with the rows in the order of their text. */
  static List<String> rows(ResultSet results, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    try (results) {
      while (results.next()) {
        StringJoiner row = new StringJoiner(" ");
        int count = columns.length > 0 ? columns.length : results.getMetaData().getColumnCount();
        for (int i = 0; i < count; i++) {
          row.add(String.valueOf(columns.length > 0 ? results.getObject(columns[i]) : results.getObject(i + 1)));
        }
        rows.add(row.toString());
      }
    }
    Collections.sort(rows);
    return rows;
  }

  static void statements(Statement s) throws SQLException {
    expect("[1]", rows(s.executeQuery("SELECT 1")));
    s.execute("CREATE TABLE dbo.sales (id INT NOT NULL, day DATE, region STRING, amount DECIMAL(10,2), at TIMESTAMP)"
        + " CLUSTER BY (day) TBLPROPERTIES (auto_optimize = false)");
    expect(2, s.executeUpdate("INSERT INTO dbo.sales (id, region) VALUES (1, 'a'), (2, 'b')"));
    expect(false, s.execute("UPDATE dbo.sales SET id = id + 10 WHERE region = 'b'"));
    expect(1, s.getUpdateCount());
    expect("[1 a, 12 b]", rows(s.executeQuery("SELECT x.id, x.region FROM \"dbo\".\"sales\" x")));
    s.executeUpdate("SET layout = zorder");
    expect("[layout zorder]", rows(s.executeQuery("SET")));
    s.execute("SET layout = hilbert");
    expect("[layout hilbert]", rows(s.executeQuery("SET")));
    expect("[4 2]", rows(s.executeQuery("OPTIMIZE dbo.sales"), "version", "rows_rewritten"));
    expect("[append, create, optimize, update]", rows(s.executeQuery("DESCRIBE HISTORY dbo.sales"), "operation"));
    try (ResultSet history = s.executeQuery("DESCRIBE HISTORY dbo.sales")) {
      expect(true, history.next() && history.getTimestamp("time").after(Timestamp.valueOf("2020-01-01 00:00:00")));
    }
    expect(1, rows(s.executeQuery("DESCRIBE DETAIL dbo.sales")).size());
    try {
      s.executeQuery("SELECT regoin FROM dbo.sales");
      expect("an error", "none");
    } catch (SQLException e) {
      expect(true, e.getMessage().contains("did you mean \"region\""));
    }
  }

  static void parameters(Connection c, Statement s) throws SQLException {
    Timestamp at = Timestamp.valueOf("2025-01-31 12:34:56.789");
    try (PreparedStatement insert = c.prepareStatement("INSERT INTO dbo.sales VALUES (?, ?, ?, ?, ?)")) {
      insert.setDate(2, java.sql.Date.valueOf("2025-01-31"));
      insert.setString(3, "it's");
      insert.setBigDecimal(4, new BigDecimal("19.99"));
      insert.setTimestamp(5, at);
      for (int id = 20; id < 23; id++) {
        insert.setInt(1, id);
        insert.addBatch();
      }
      insert.executeBatch();
      insert.setInt(1, 23);
      expect(1, insert.executeUpdate());
      insert.setInt(1, 24);
      insert.setNull(3, Types.VARCHAR);
      insert.execute();
    }
    expect("[7 7]", rows(s.executeQuery("DESCRIBE DETAIL dbo.sales"), "version", "rows"));
    try (PreparedStatement query = c.prepareStatement("SELECT * FROM dbo.sales WHERE id >= ? AND at = ? LIMIT ?")) {
      expect(2, query.getMetaData().getScale(4));
      query.setTimestamp(2, at);
      query.setInt(3, 10);
      query.setLong(1, 24);
      expect("[24 2025-01-31 null 19.99 " + at + "]", rows(query.executeQuery()));
      query.setLong(1, 0);
      expect(5, rows(query.executeQuery()).size());
    }
  }

  static void encodedColumns(Statement s) throws SQLException {
    expect("[x p 0.5 1.25, y q 1.5 2.50]", rows(s.executeQuery("SELECT * FROM encoded")));
  }

  static void uuidAndJson(Connection c, Statement s) throws SQLException {
    s.execute("CREATE TABLE visits (id UUID, event JSON)");
    String id = new UUID(-1, 7).toString();
    try (PreparedStatement insert = c.prepareStatement("INSERT INTO visits VALUES (?, ?)");
        PreparedStatement query = c.prepareStatement("SELECT * FROM visits WHERE id = ? AND event = ?")) {
      for (PreparedStatement statement : List.of(insert, query)) {
        statement.setString(1, id.toUpperCase());
        statement.setString(2, "{}");
      }
      expect(1, insert.executeUpdate());
      expect("[" + id + " {}]", rows(query.executeQuery()));
    }
  }

  static void unsigned(Connection c, Statement s) throws SQLException {
    s.execute("CREATE TABLE counts (a UTINYINT, b USMALLINT, c UINTEGER, d UBIGINT)");
    BigDecimal large = BigDecimal.TEN.pow(19);
    try (PreparedStatement insert = c.prepareStatement("INSERT INTO counts VALUES (?, ?, ?, ?)");
        PreparedStatement query = c.prepareStatement("SELECT * FROM counts WHERE a = ? AND b = ? AND c = ? AND d = ?")) {
      for (PreparedStatement statement : List.of(insert, query)) {
        statement.setInt(1, 200);
        statement.setInt(2, 40_000);
        statement.setLong(3, 3_000_000_000L);
        statement.setBigDecimal(4, large);
      }
      expect(1, insert.executeUpdate());
      expect("[200 40000 3000000000 " + large + "]", rows(query.executeQuery()));
    }
    try (ResultSet nested = s.executeQuery("SELECT * FROM nested")) {
      nested.next();
      expect("[200]", Arrays.toString((Object[]) nested.getArray("list").getArray()));
      expect("{\"n\":" + large + ",\"half\":1.5}", nested.getObject("struct"));
      expect("{\"40000\":3000000000}", nested.getObject("map"));
    }
  }

  static void catalog(DatabaseMetaData m) throws SQLException {
    expect("flightd", m.getDatabaseProductName());
    expect(false, m.supportsTransactions());
    expect(Connection.TRANSACTION_NONE, m.getDefaultTransactionIsolation());
    expect("[]", rows(m.getCatalogs()));
    expect("[, dbo]", rows(m.getSchemas(), "TABLE_SCHEM"));
    expect("[TABLE]", rows(m.getTableTypes()));
    expect("[dbo sales]", rows(m.getTables(null, "d_o", "%", new String[] {"TABLE"}), "TABLE_SCHEM", "TABLE_NAME"));
    expect("[amount DECIMAL 10 2]",
        rows(m.getColumns(null, "dbo", "sales", "amount"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS"));
    expect(12, rows(m.getColumns(null, null, null, null)).size());
    expect("[]", rows(m.getPrimaryKeys(null, "dbo", "sales")));
    expect("[]", rows(m.getImportedKeys(null, "dbo", "sales")));
    expect("[]", rows(m.getExportedKeys(null, "dbo", "sales")));
    expect("[]", rows(m.getCrossReference(null, "dbo", "sales", null, "dbo", "sales")));
  }

  /** A database browser calls all of these, and the driver throws where the server gave no value. */
  static void everyAbility(DatabaseMetaData m) throws Exception {
    for (Method method : DatabaseMetaData.class.getMethods()) {
      if (method.getParameterCount() == 0 && method.getDeclaringClass() == DatabaseMetaData.class) {
        try {
          if (method.invoke(m) instanceof ResultSet results) {
            rows(results);
          }
        } catch (java.lang.reflect.InvocationTargetException e) {
          if (!(e.getCause() instanceof SQLFeatureNotSupportedException)) {
            throw new AssertionError(method.getName(), e.getCause());
          }
        }
      }
    }
  }
}
