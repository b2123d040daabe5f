import java.sql.*;
import java.util.*;

/** Logs in each way. Its arguments are a URL, a table, a reader's token and a writer's. */
class JdbcLogin {
    interface Attempt {
        void run() throws Exception;
    }

    static void refused(String words, Attempt attempt) {
        try {
            attempt.run();
        } catch (Exception e) {
            for (Throwable cause = e; cause != null; cause = cause.getCause()) {
                if (String.valueOf(cause.getMessage()).contains(words)) return;
            }
            throw new AssertionError("no mention of: " + words, e);
        }
        throw new AssertionError("not refused: " + words);
    }

    /** With no user, the token is a bearer. */
    static void use(String url, String user, String token, String... statements) throws SQLException {
        var login = new Properties();
        login.putAll(user == null ? Map.of("token", token) : Map.of("user", user, "password", token));
        try (var connection = DriverManager.getConnection(url, login); var statement = connection.createStatement()) {
            for (var sql : statements) {
                if (!sql.startsWith("SELECT")) {
                    statement.executeUpdate(sql);
                    continue;
                }
                var rows = statement.executeQuery(sql);
                if (!rows.next() || rows.getInt(1) != 7) throw new AssertionError("wrong rows");
            }
        }
    }

    public static void main(String[] args) throws Exception {
        String url = args[0], reader = args[2], writer = args[3];
        String select = "SELECT x FROM " + args[1], insert = "INSERT INTO " + args[1] + " VALUES (7)";
        // The user's name sets the padding of the base64.
        for (var user : Arrays.asList(null, "a", "ab", "abc")) {
            use(url, user, reader, select);
            use(url, user, writer, select, insert);
            refused("no write right", () -> use(url, user, reader, insert));
            refused("unknown or was revoked", () -> use(url, user, "wrong", select));
        }
    }
}
